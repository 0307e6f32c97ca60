import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision

# At 25 the last term of each series is below 2⁻⁶⁴ of its sum, and the asymptotic terms still fall.
_SPLIT = 25
_POWER_TERMS = 50
_ASYMPTOTIC_TERMS = 36
_EVALUATION_ROUNDINGS = 4 * 30 + 8


@ByHand
def bessel_i1e(p: Precision, input: ArrayLike) -> Bounded:
    """`e^−|x|·I₁(x)`, the scaled modified Bessel function of the first kind and order 1. It is odd,
    near x/2 for small x, and 0 at both infinities.

    Domain: any input.

    Bound: relative, `2u + 128·u_acc`. The worst accepted method is one Chebyshev series for
    `i1e(x)/x` on [0, 8]. Each step of Clenshaw's recurrence has four roundings, its coefficient's
    included. The terms' magnitudes sum to 1/2, the value at 0, which is 30 times the value at 8.
    That makes 120, and 8 more cover the argument's mapping, a square root and the last product or
    quotient. Power series and rational functions with positive terms do not cancel, and need less.
    A 16-bit result is evaluated in float32 and may be one ULP off. Only a subnormal may be flushed.
    Hankel's expansion divides by `√(2π·|x|)`, so 0 conforms too where that product overflows the
    type that it is evaluated in.
    """
    x = p.real("input", input)
    size = np.abs(x)
    near, far = _power_series(np.minimum(size, _SPLIT)), _asymptotic(np.maximum(size, _SPLIT))
    scale = np.where(size < _SPLIT, near, far)
    relative = 2 * p.u + _EVALUATION_ROUNDINGS * p.u_acc
    value, bound = np.copysign(scale, x), relative * scale + p.tiny

    def after_overflow() -> list[Bounded]:
        lost = 2 * np.pi * size > p.accumulator.largest * (1 - 8 * p.u_acc)
        return [Bounded(np.where(lost, 0, value), scale, np.where(lost, 0, bound))]

    return Bounded(value, scale, bound, alternatives=after_overflow, leeway="2π·|x| overflows")


def _power_series(x: Array) -> Array:
    """`e⁻ˣ·Σ (x/2)^(2k+1) / (k!·(k+1)!)`, whose terms are all positive."""
    square, total = x * x / 4, np.ones_like(x)
    for k in range(_POWER_TERMS, 0, -1):
        total = 1 + total * square / (k * (k + 1))
    return np.exp(-x) * total * x / 2


def _asymptotic(x: Array) -> Array:
    """Hankel's expansion, in which term k is the one before times `((2k−1)² − 4) / (8k·x)`."""
    total = np.ones_like(x)
    for k in range(_ASYMPTOTIC_TERMS, 0, -1):
        total = 1 + total * ((2 * k - 1) ** 2 - 4) / (8 * k) / x
    two_pi = 8 * np.arctan(np.ones((), x.dtype))  # np.pi is only a double.
    return total / np.sqrt(two_pi) / np.sqrt(x)
