import reference
from conformance.inputs.unary import with_bends
from conformance.ops import forms_in
from conformance.ops.elementwise import function_op

OP = function_op(
    reference.softplus,
    with_bends(20.0, 10.0, 0.5),
    forms=forms_in("activations", "graph", "te", pytorch="torch.nn.functional"),
    nodes=["Softplus"],
    settings=[
        {"beta": 1.0, "threshold": 20.0},
        {"beta": 2.0, "threshold": 1.0},
        {"beta": 0.3},
        {"threshold": 40.0},
    ],
    continuous={"beta": (0.05, 50.0)},
)
