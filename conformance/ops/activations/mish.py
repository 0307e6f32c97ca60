import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.mish,
    with_bends(20.0),
    forms=forms_in("activations", "graph", pytorch="torch.nn.functional"),
    nodes=["Mish"],
)
