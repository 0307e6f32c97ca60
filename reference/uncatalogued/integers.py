"""Arithmetic on integers beside the catalogue's. Every result must fit the dtype."""

import math
from typing import Any

import numpy as np

from reference.numerics import Array, Discrete, domain
from reference.numerics.integers import in_range


def prod(x: Array, *, dim: Any, keepdim: bool) -> Array:
    axes = domain.axes("dim", dim, x.ndim)
    return in_range(lambda each: each.prod(axes, keepdims=keepdim), x)


def cumprod(x: Array, *, dim: int) -> Array:
    return in_range(lambda each: each.cumprod(domain.axis("dim", dim, x.ndim)), x)


def sum_of_powers(x: Array, *, power: int, dim: Any, keepdim: bool) -> Array:
    """Of the magnitudes."""
    axes = domain.axes("dim", dim, x.ndim)
    return in_range(lambda each: (np.abs(each) ** power).sum(axes, keepdims=keepdim), x)


def mean(total: Array, count: int) -> Array | Discrete:
    domain.require(count or not total.size, "it is a mean of nothing")
    below, left = np.divmod(total, total.dtype.type(max(count, 1)))
    return _between(below, left != 0)


def scattered_mean(x: Array, index: tuple[Array, ...], updates: Array) -> Array:
    """The floor of the mean of each element and its updates. That fits even where their sum does not."""
    domain.require(x.dtype.kind in "iu", f"it takes the mean of {x.dtype}")
    totals, counts = x.astype(object), np.ones(x.shape, object)
    np.add.at(totals, index, updates.astype(object))
    np.add.at(counts, index, 1)
    return np.asarray(totals // counts).astype(x.dtype)


def root(square: Array) -> Array | Discrete:
    below = np.array([*map(math.isqrt, square.ravel().tolist())], square.dtype)
    below = below.reshape(square.shape)
    return _between(below, below * below != square)


def einsum(equation: str, *operands: Array) -> Array:
    """The axes of an ellipsis that the result lacks are summed too."""
    left, arrow, right = "".join(equation.split()).partition("->")
    sums_dots = bool(arrow) and "..." in left and "..." not in right
    kept = sum(map(str.isalpha, right))

    def step(*arrays: Array) -> Array:
        try:
            found = np.einsum(left + arrow + "..." * sums_dots + right, *arrays)
        except ValueError:
            raise ValueError(f"its equation {equation!r} does not fit its operands") from None
        return found.sum(tuple(range(found.ndim - kept))) if sums_dots else found

    return in_range(step, *operands)


def scaled_sum(*terms: tuple[Array, Array]) -> Array:
    """Each term is a factor and an array."""
    flat = (each for term in terms for each in term)
    return in_range(lambda *xs: np.asarray(sum(map(np.multiply, xs[::2], xs[1::2]))), *flat)


def _between(below: Array, is_fraction: Array) -> Array | Discrete:
    """Where no rounding is defined, the integer on either side of a fraction is right."""
    if not np.any(is_fraction):
        return np.asarray(below)
    above = below + is_fraction

    def objection(result: Array) -> str | None:
        if result.shape != below.shape:
            return f"shape {result.shape} instead of {below.shape}"
        wrong = np.flatnonzero((result != below) & (result != above))
        for at in wrong[:1]:
            right = " or ".join(map(str, sorted({below.flat[at], above.flat[at]})))
            return f"got {result.flat[at]}, expected {right}"
        return None

    return Discrete(np.asarray(np.where(below < 0, above, below)), objection)
