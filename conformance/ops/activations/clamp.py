import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.clamp,
    with_bends(0.1, 1.0, 6.0),
    forms=forms_in("activations", "graph", "te", pytorch="torch"),
    nodes=["Clip"],
    settings=[{"min": 0.0, "max": 6.0}, {"min": -0.1}, {"max": 1.0}, {"min": 1.0, "max": -1.0}],
    opsets=(9, 11, 12),
    aten=("clamp", "clip", "clamp_min", "clamp_max"),
)
