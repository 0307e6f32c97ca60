"""`i1e` by its two series, and by Chebyshev expansions in the manner of Cephes."""

import math
from collections.abc import Callable

import numpy as np

from benchmarks.honest.arithmetic import FLUSHED, PLAIN, WIDE, Arithmetic, kernels
from reference.numerics import Array

_PI = 4 * np.arctan(np.longdouble(1))
_SERIES_SPLIT = 20  # From here the asymptotic terms fall below 2⁻⁵³ before they rise.
_CHEBYSHEV_SPLIT = 8
_NODES = 30


def _by_series(_: Arithmetic, input: Array) -> Array:
    x = np.abs(input)
    near = term = x / 2
    for k in range(1, 40):
        term = term * (x * x / 4) / (k * (k + 1))
        near = near + term
    far = term = np.ones_like(x)
    for k in range(1, 30):
        term = term * ((2 * k - 1) ** 2 - 4) / (8 * k * x)
        far = far + term
    far = far / np.sqrt(2 * math.pi * x)
    return np.copysign(np.where(x < _SERIES_SPLIT, near * np.exp(-x), far), input)


def _midpoints(count: int) -> Array:
    return (np.arange(count, dtype=np.longdouble) + 0.5) * _PI / count


def _i1e_over_x(x: Array) -> Array:
    """The mean of `exp(x·(cos θ − 1))·sin²θ` over [0, π]. It is periodic, so midpoints converge fast."""
    angles = _midpoints(2048)
    return np.mean(np.exp(-2 * x[:, None] * np.sin(angles / 2) ** 2) * np.sin(angles) ** 2, axis=1)


def _coefficients(function: Callable[[Array], Array]) -> list[float]:
    """Of the Chebyshev series that interpolates a function on [−1, 1], the highest first."""
    angles = _midpoints(_NODES)
    found = np.cos(np.arange(_NODES)[:, None] * angles) @ function(np.cos(angles)) * 2 / _NODES
    return [float(coefficient) for coefficient in found[::-1]]


_NEAR = _coefficients(lambda y: _i1e_over_x(4 * (y + 1)))
_FAR = _coefficients(lambda y: _i1e_over_x(16 / (y + 1)) * (16 / (y + 1)) ** 1.5)


def _clenshaw(twice_y: Array, coefficients: list[float]) -> Array:
    new = old = older = np.zeros_like(twice_y)
    for coefficient in coefficients:
        older, old = old, new
        new = twice_y * old - older + coefficient
    return (new - older) / 2


def _by_chebyshev(_: Arithmetic, input: Array) -> Array:
    x = np.abs(input)
    near, far = _clenshaw(x / 2 - 2, _NEAR) * x, _clenshaw(32 / x - 2, _FAR) / np.sqrt(x)
    return np.copysign(np.where(x <= _CHEBYSHEV_SPLIT, near, far), input)


KERNELS = kernels(
    "bessel_i1e", plain=(_by_series, WIDE, PLAIN), chebyshev=(_by_chebyshev, WIDE, FLUSHED)
)
