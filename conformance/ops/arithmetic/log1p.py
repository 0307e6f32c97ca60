import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.arithmetic import POSITIVE
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.log1p,
    (*with_bends(1.0), *POSITIVE),
    forms=forms_in("arithmetic", "graph", pytorch="torch"),
    nodes=["Log1p"],
)
