import reference
from conformance.ops.recurrent import Family

_RNN = Family(reference.rnn, 1)

OP = _RNN.op(
    [
        _RNN.in_float32(
            _RNN.shapes(3, "bias", "lengths", "initial"), direction=["reverse"], clip=[0.75]
        ),
        _RNN.activated("relu"),
        _RNN.activated("leakyrelu", "thresholdedrelu", ways=2),
        _RNN.activated("elu", "affine", ways=2, alphas=(0.25, 0.5), betas=(0.125,)),
    ],
    dtypes=("float32", "float64"),
)
