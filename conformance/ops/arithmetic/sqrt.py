import reference
from conformance.inputs import regimes
from conformance.ops import forms_in
from conformance.ops.arithmetic import POSITIVE
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.sqrt,
    (*regimes.EVERYTHING, *POSITIVE),
    forms=forms_in("arithmetic", "graph", "te", pytorch="torch"),
    nodes=["Sqrt"],
)
