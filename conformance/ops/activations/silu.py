import reference
from conformance.inputs.unary import EXPONENTS
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.silu,
    EXPONENTS,
    forms=forms_in("activations", "graph", pytorch="torch.nn.functional"),
    nodes=["Swish"],
    opsets=(9, 24),
)
