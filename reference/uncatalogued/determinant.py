"""The determinant, as the product of an elimination's pivots."""

import itertools
import math

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.named import Values, narrowed, read, wide
from reference.numerics.sums import product
from reference.numerics.tracked import LIKELY_SHARE, finite, unrounded

_MOST_BY_FORMULA = 4  # Up to this size, libraries expand by cofactors.


@Definition
def det(p: Precision, input: Values) -> Tracked:
    """Of the matrices on the last two axes.

    Bound: elimination with pivoting, by rows or by columns, gives the determinant of a matrix whose
    elements have each taken n roundings of `Σ|l·u|`, where `|l| ≤ 1`. That moves it by their cofactors.
    The likely error counts each rounding at the size of the largest u.
    The pivots may be multiplied in any order, or as the exponential of a sum of logarithms.
    """
    x = read(wide(p), "input", input)
    is_square = len(x.shape) > 1 and x.shape[-1] == x.shape[-2] > 0
    domain.require(is_square, f"input must hold square matrices, not {x.shape}")
    domain.require(np.isfinite(x.value).all(), "input must be finite")
    size, u = x.shape[-1], x.p.u
    upper, sign = _eliminated(x.value)
    pivots = np.diagonal(upper, 0, -2, -1)
    found = product(Tracked.exact(x.p, np.concatenate([pivots, sign[..., None]], -1)))
    if p.values_only:
        return found.but(p=p)
    by_rows, by_columns = np.abs(upper), np.abs(_eliminated(x.value.mT)[0]).mT
    held, peak = (
        np.maximum(
            *(join(each, at, keepdims=True) for each, at in ((by_rows, -2), (by_columns, -1)))
        )
        for join in (np.sum, np.max)
    )
    floor = size * x.p.tiny
    radius, likely = _moved(
        x.value,
        (size + 3) * u * held + floor + x.radius,
        LIKELY_SHARE * math.sqrt(2 * size + 3) * u * peak + floor + size * x.likely,
    )
    found = unrounded(found.value, found.radius + radius, found.likely + likely, (found, x))
    logarithms = finite(np.abs(np.log(np.abs(pivots)))).sum(-1)
    slip = x.p.error(0, 1) + x.p.error(size, 1) * logarithms
    found = found.within(slip * found.size, LIKELY_SHARE / math.sqrt(size + 8))
    if size <= _MOST_BY_FORMULA:
        found = found.within(size**2 * u * _permanent(x.size), 1 / size)
    return narrowed(found, p)


def _eliminated(matrices: Array) -> tuple[Array, Array]:
    """The upper triangles, and the signs of the rows' orders."""
    size = matrices.shape[-1]
    found = matrices.reshape(-1, size, size).copy()
    every, sign = np.arange(len(found)), np.ones(len(found))
    for at in range(size - 1):
        best = at + np.abs(found[:, at:, at]).argmax(-1)
        found[every, at], found[every, best] = found[every, best], found[every, at]
        sign[best != at] *= -1
        factors = finite(found[:, at + 1 :, at] / found[:, at, at, None])
        found[:, at + 1 :, at:] -= factors[..., None] * found[:, None, at, at:]
    return np.triu(found).reshape(matrices.shape), sign.reshape(matrices.shape[:-2])


def _moved(matrices: Array, radius: Array, likely: Array) -> tuple[Array, Array]:
    """How far such errors of the elements move the determinant. Singular values bound the higher orders."""
    left, singular, right = np.linalg.svd(matrices.astype(np.float64))
    cofactors = np.abs(left * _of_the_others(singular)[..., None, :] @ right)

    def higher(errors: Array) -> Array:
        shift = _length(errors)[..., None]
        return (shift * (_of_the_others(singular + shift) - _of_the_others(singular))).sum(-1)

    return (
        (cofactors * radius).sum((-2, -1)) + higher(radius),
        _length(cofactors * likely) + higher(likely),
    )


def _length(matrices: Array) -> Array:
    return np.hypot.reduce(np.hypot.reduce(matrices, -1), -1)


def _of_the_others(factors: Array) -> Array:
    """For each along the last axis, the product of the others."""
    return np.where(np.eye(factors.shape[-1]), 1, factors[..., None, :]).prod(-1)


def _permanent(sizes: Array) -> Array:
    rows = range(sizes.shape[-1])
    return sizes[..., rows, list(itertools.permutations(rows))].prod(-1).sum(-1)
