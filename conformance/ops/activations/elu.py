import reference
from conformance.inputs.unary import EXPONENTS
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.elu,
    EXPONENTS,
    forms=forms_in("activations", "graph", pytorch="torch.nn.functional"),
    nodes=["Elu"],
    settings=[{"alpha": 1.0}, {"alpha": -0.3}],
    continuous={"alpha": (0.1, 3.0)},
)
