import numpy as np
from mpmath import mp, mpf

from tests.oracles import NAN, each

_FAR = 5000  # mpmath is slow at huge exponents, and float64 shows nothing past this.


def _of(function):
    return lambda input, **attributes: each(lambda x: function(x, **attributes), input)


def _exp(x):
    return mp.exp(min(x, _FAR)) if x > -_FAR else mpf(0)


def _real(value):
    return value if isinstance(value, mpf) else NAN


def _gelu(x, approximate):
    if approximate == "none":
        return x * mp.ncdf(max(min(x, 100), -100))
    with mp.workdps(400):
        return (
            x
            * (
                1
                + mp.tanh(max(min(mp.sqrt(2 / mp.pi) * (x + mpf("0.044715") * x**3), _FAR), -_FAR))
            )
            / 2
        )


def _softplus(x, beta=1, threshold=_FAR):
    return x if beta * x > threshold else mp.log1p(_exp(beta * x)) / beta


def _clamp(x, min, max):
    x = x if min is None or x > min else mpf(min)
    return x if max is None or x < max else mpf(max)


def _ramp(x):
    return mpf(0) if x <= -3 else mpf(1) if x >= 3 else x / 6 + mpf(1) / 2


def _round(x, decimals):
    return mp.nint(x * mpf(10) ** decimals) / mpf(10) ** decimals


gelu, softplus, clamp, round = map(_of, (_gelu, _softplus, _clamp, _round))
tanh, erf, sin, cos, hardsigmoid = map(_of, (mp.tanh, mp.erf, mp.sin, mp.cos, _ramp))
silu = _of(lambda x: x * _exp(x) / (1 + _exp(x)))
mish = _of(lambda x: x * mp.tanh(_softplus(x)))
leaky_relu = _of(lambda x, negative_slope: x if x > 0 else x * negative_slope)
elu = _of(lambda x, alpha: x if x > 0 else alpha * mp.expm1(max(x, -_FAR)))
hardswish = _of(lambda x: x * _ramp(x))
sqrt = _of(lambda x: _real(mp.sqrt(x)))
rsqrt = _of(lambda x: _real(1 / mp.sqrt(x)) if x else mp.inf)
log = _of(lambda x: _real(mp.log(x)))
log1p = _of(lambda x: _real(mp.log1p(x)))
expm1 = _of(lambda x: mp.expm1(max(min(x, _FAR), -_FAR)))


def add(input, other, alpha):
    return each(lambda a, b: a + b * alpha, input, other)


def sub(input, other, alpha):
    return add(input, other, -alpha)


def mul(input, other):
    return np.asarray(input * other, object)


def _quotient(a, b, rounding_mode):
    if not b:
        return a * mp.inf if a else NAN
    return {None: a / b, "floor": mp.floor(a / b), "trunc": mp.sign(a / b) * mp.floor(abs(a / b))}[
        rounding_mode
    ]


def div(input, other, rounding_mode):
    return each(lambda a, b: _quotient(a, b, rounding_mode), input, other)


def remainder(input, other):
    with mp.workdps(700):
        return each(lambda a, b: a - mp.floor(a / b) * b if b else NAN, input, other)


def _power(x, y):
    if not x:
        return mpf(1) if not y else mpf(0) if y > 0 else mp.inf
    if x < 0 and y != mp.floor(y):
        return NAN
    return _exp(y * mp.log(abs(x))) * (-1 if x < 0 and int(y) % 2 else 1)


def pow(input, exponent):
    return each(_power, input, exponent)
