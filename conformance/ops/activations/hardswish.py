import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.hardswish,
    with_bends(3.0),
    forms=forms_in("activations", "graph", pytorch="torch.nn.functional"),
    nodes=["HardSwish"],
    opsets=(9, 14),
)
