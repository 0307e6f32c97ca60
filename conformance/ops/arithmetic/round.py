import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.round,
    with_bends(0.5, 1.5, 2.5, 0.25, 15.0, 1024.5, 2.0**23 - 0.5),
    forms=forms_in("arithmetic", "pytorch", "graph", "te"),
    nodes=["Round"],
    settings=[{"decimals": each} for each in (0, 1, -1)],
    opsets=(11,),
)
