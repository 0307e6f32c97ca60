"""erf and erfc, which numpy lacks. The standard library's are good to a double, and no further."""

import math
from collections.abc import Callable

import numpy as np

from reference.numerics import Array

_NEAR = 1.5
_TERMS, _LEVELS = 36, 130  # Enough for 64 bits on either side of _NEAR.


def erf(x: Array) -> Array:
    if x.dtype == np.float64:
        return _each(math.erf, x)
    return np.where(np.abs(x) < _NEAR, _series(x), np.sign(x) * (1 - _tail(np.abs(x))))


def erfc(x: Array) -> Array:
    if x.dtype == np.float64:
        return _each(math.erfc, x)
    tail = _tail(np.abs(x))
    return np.where(np.abs(x) < _NEAR, 1 - _series(x), np.where(x < 0, 2 - tail, tail))


def _each(function: Callable[[float], float], x: Array) -> Array:
    return np.fromiter(map(function, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


def _series(x: Array) -> Array:
    """Its terms have one sign, so nothing cancels."""
    x = np.clip(x, -_NEAR, _NEAR)
    total, step = np.ones_like(x), 2 * x * x
    for n in range(_TERMS, 0, -1):
        total = 1 + total * step / (2 * n + 1)
    return 2 * x * total * _bell(x)


def _tail(x: Array) -> Array:
    """Laplace's continued fraction."""
    x = below = np.maximum(x, _NEAR)
    for n in range(_LEVELS, 0, -1):
        below = x + n / 2 / below
    return _bell(x) / below


def _bell(x: Array) -> Array:
    return np.exp(-x * x) / np.sqrt(4 * np.arctan(x.dtype.type(1)))
