import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.gelu,
    with_bends(3.0, 5.5, 9.0),
    forms=forms_in("activations", "graph", pytorch="torch.nn.functional"),
    nodes=["Gelu"],
    settings=[{"approximate": "none"}, {"approximate": "tanh"}],
    opsets=(9, 20),
)
