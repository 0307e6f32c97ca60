import reference
from conformance.ops.recurrent import Family

_LSTM = Family(reference.lstm, 4)

OP = _LSTM.op(
    [
        _LSTM.in_float32(_LSTM.shapes(2, "bias", "initial"), clip=[0.75]),
        _LSTM.in_float32(_LSTM.shapes(2, "bias", "initial"), input_forget=[True]),
        _LSTM.in_float32(_LSTM.shapes(3, "lengths", "initial", "peepholes"), direction=["reverse"]),
        _LSTM.activated("sigmoid", "relu", "sigmoid"),
        _LSTM.activated(
            "hardsigmoid", "scaledtanh", "softsign", alphas=(0.25, 1.5), betas=(0.5, 0.75)
        ),
    ]
)
