import reference
from conformance.ops.recurrent import Family

_GRU = Family(reference.gru, 3)

OP = _GRU.op(
    [
        _GRU.in_float32(
            _GRU.shapes(2, "bias", "initial"), clip=[0.75], linear_before_reset=[False, True]
        ),
        _GRU.in_float32(_GRU.shapes(17, "bias", "lengths", "initial"), direction=["reverse"]),
        _GRU.activated("sigmoid", "relu", "tanh", "sigmoid", ways=2),
        _GRU.activated("hardsigmoid", "softplus", alphas=(0.25,)),
    ],
    linear_before_reset=[True],
)
