import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.erf,
    with_bends(0.92, 3.9, 4.0),
    forms=forms_in("activations", "graph", "te", pytorch="torch"),
    nodes=["Erf"],
)
