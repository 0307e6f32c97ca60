"""Orders of summation. Each adds up a last axis that is not empty, in the dtype of its terms."""

import numpy as np

from reference.numerics import Array

_KAHAN_STEPS = 16


def numpy_sum(terms: Array) -> Array:
    return terms.sum(axis=-1)


def sequential(terms: Array) -> Array:
    return np.cumsum(terms, axis=-1)[..., -1]


def backwards(terms: Array) -> Array:
    return sequential(terms[..., ::-1])


def pairwise(terms: Array) -> Array:
    while terms.shape[-1] > 1:
        pairs = _rows(terms, 2)
        terms = pairs[..., 0] + pairs[..., 1]
    return terms[..., 0]


def lanes(terms: Array, width: int) -> Array:
    return pairwise(np.cumsum(_rows(terms, width), axis=-2)[..., -1, :])


def kahan(terms: Array) -> Array:
    """Compensated, in enough lanes to keep the loop short."""
    rows = _rows(terms, -(-terms.shape[-1] // _KAHAN_STEPS))
    total = lost = np.zeros_like(rows[..., 0, :])
    for row in np.moveaxis(rows, -2, 0):
        term = row - lost
        before, total = total, total + term
        lost = (total - before) - term
        lost = np.where(np.isfinite(lost), lost, 0)  # Or an infinite sum would become NaN.
    return total[..., 0] if total.shape[-1] == 1 else kahan(total)


def _rows(terms: Array, width: int) -> Array:
    """The last axis folded into rows of that width, and filled up with zeros."""
    *outer, count = terms.shape
    height = -(-count // width)
    filled = np.zeros((*outer, height * width), terms.dtype)
    filled[..., :count] = terms
    return filled.reshape(*outer, height, width)
