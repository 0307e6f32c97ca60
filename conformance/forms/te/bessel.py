"""TOPI has no Bessel functions. These sum the defining series, and need no fitted coefficients."""

import math

from tvm import te, tirx

from conformance.forms.te._expressions import Expr, Tensor, elementwise, number, wide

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
