import reference
from conformance.inputs.unary import EXPONENTS
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.expm1,
    EXPONENTS,
    forms=forms_in("arithmetic", "graph", pytorch="torch"),
    nodes=["Expm1"],
)
