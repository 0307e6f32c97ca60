import math

import numpy as np
from tvm import te, tirx, topi

from conformance.ops.forms.te_expressions import Expr, Tensor, elementwise, number, wide


def sigmoid(input: Tensor) -> Tensor:
    return topi.sigmoid(input)


def exp(input: Tensor) -> Tensor:
    return topi.exp(input)


def neg(input: Tensor) -> Tensor:
    return topi.negative(input)


def relu(input: Tensor) -> Tensor:
    return topi.nn.relu(input)


def ones_like(input: Tensor) -> Tensor:
    return topi.full_like(input, 1.0)


def exp_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    return elementwise(input, lambda *index: wide(grad_output, index) * te.exp(wide(input, index)))


def relu_grad(grad_output: Tensor, input: Tensor) -> Tensor:
    def element(*index: Expr) -> Expr:
        g, x = wide(grad_output, index), wide(input, index)
        return tirx.Select(x > number(0, x), g, number(0, g))

    return elementwise(input, element)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    # TOPI needs 1-D slopes and a channel axis, which an input of fewer than two axes lacks.
    slopes = weight if weight.shape else topi.expand_dims(weight, 0)
    if len(input.shape) >= 2:
        return topi.nn.prelu(input, slopes, axis=1)
    one_channel = te.compute((1, *input.shape), lambda *index: input(*index[1:]))
    result = topi.nn.prelu(one_channel, slopes, axis=0)
    return te.compute(input.shape, lambda *index: result(0, *index))


# TOPI has no Bessel functions. These sum the defining series, and need no fitted coefficients.
# At 20 the last term of each series is below 2⁻⁵³ of its sum.
_SPLIT = 20
_POWER_TERMS = 36
_ASYMPTOTIC_TERMS = 24


def bessel_i1e(input: Tensor) -> Tensor:
    def element(*index: Expr) -> Expr:
        x = wide(input, index)
        size = te.abs(x)
        value = tirx.Select(size < number(_SPLIT, x), _power_series(size), _asymptotic(size))
        return tirx.Select(x < number(0, x), -value, value)

    return elementwise(input, element)


def _power_series(x: Expr) -> Expr:
    ratios = [1 / (4 * k * (k + 1)) for k in range(1, _POWER_TERMS + 1)]
    return _series(x * x, ratios) * te.exp(-x) * x * number(0.5, x)


def _asymptotic(x: Expr) -> Expr:
    ratios = [((2 * k - 1) ** 2 - 4) / (8 * k) for k in range(1, _ASYMPTOTIC_TERMS + 1)]
    # 2π·x could overflow under one root.
    return _series(number(1, x) / x, ratios) / te.sqrt(x) / number(math.sqrt(math.tau), x)


def _series(z: Expr, ratios: list[float]) -> Expr:
    """`1 + r₁z·(1 + r₂z·(…))`. Multiplied out, the coefficients would leave float32's range."""
    total = number(1, z)
    for ratio in reversed(ratios):
        total = number(1, z) + total * (z * number(ratio, z))
    return total


def quantized_sigmoid(
    input: Tensor, *, scale: float, zero_point: int, output_scale: float, output_zero_point: int
) -> Tensor:
    ends = np.iinfo(str(input.dtype))

    def code(*index: Expr) -> Expr:
        x = (input(*index).astype("int32") - zero_point).astype("float32")
        steps = te.sigmoid(x * number(scale, x)) / number(output_scale, x)
        result = te.nearbyint(steps) + number(output_zero_point, x)
        return te.max(te.min(result, number(ends.max, x)), number(ends.min, x))

    return elementwise(input, code)
