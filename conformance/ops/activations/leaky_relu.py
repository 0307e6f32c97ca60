import reference
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.leaky_relu,
    forms=forms_in("activations", "graph", "te", pytorch="torch.nn.functional"),
    nodes=["LeakyRelu"],
    settings=[{"negative_slope": each} for each in (0.01, 3.0, -0.5)],
    continuous={"negative_slope": (-2.0, 2.0)},
)
