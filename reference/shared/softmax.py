"""The softmax and its logarithm, with their bounds.

With m the largest logit and `L = log Σ exp(x − m)`, the accepted formulas for the logarithm are
`(x − m) − L` and `x − (m + L)`. The softmax is a quotient, or the exponential of either.
"""

from dataclasses import dataclass

import numpy as np

from reference.numerics import Array, Bounded, Precision
from reference.numerics.summation import records
from reference.numerics.terms import additions


@dataclass(frozen=True)
class Rows:
    """`top` is m, `log_sum` is L, and `error` bounds a kernel's error in L."""

    x: Array
    log_p: Array
    top: Array
    log_sum: Array
    error: Array
    overflows: Array


def log_softmax(p: Precision, rows: Rows) -> Bounded:
    """Two roundings of `|x| + |m| + L`, and the error of L. S counts 1 more for the sum under the
    logarithm, whose relative error becomes an absolute one.
    """
    x = rows.x
    finite = np.isfinite(rows.log_p)
    size = np.abs(x) + np.abs(rows.top) + rows.log_sum
    return Bounded(
        value=rows.log_p,
        scale=np.where(finite, size + 1, 0),
        bound=np.where(finite, p.error(2) * size + rows.error, 0),
        indeterminate=np.broadcast_to(np.isinf(rows.top), x.shape),
        overflows=rows.overflows | p.overflows(rows.log_p),
    )


def softmax(p: Precision, rows: Rows) -> Bounded:
    """One function and two roundings, after an exponent that holds the errors of the logarithm."""
    x, value = rows.x, np.exp(rows.log_p)
    # m is a number of the format, so rounding m + L loses no more than L.
    offset = np.minimum(p.u_acc * np.abs(rows.top + rows.log_sum), rows.log_sum)
    exponent = (p.error(2) + p.u_acc) * np.abs(rows.log_p) + rows.error + offset
    # No formula gives much more than 1, however wrong its exponent is.
    moved = np.exp(np.minimum(rows.log_p + exponent, 1)) - value
    bound = np.where(np.isfinite(rows.log_p), moved + p.error(2, functions=1) * value, 0)
    return Bounded(
        value=value,
        scale=value,
        bound=bound + 2 * p.tiny,
        indeterminate=np.broadcast_to(np.isinf(rows.top), x.shape),
        overflows=np.broadcast_to(rows.overflows, x.shape),
    )


def rows_of(p: Precision, x: Array, axis: int) -> Rows:
    top = np.max(x, axis, keepdims=True)
    shifted = x - top
    # The largest term is exactly 1. Leaving it to log1p keeps a small loss accurate.
    others = np.exp(np.where(x == top, 0, shifted))
    np.put_along_axis(others, np.argmax(x, axis, keepdims=True), 0, axis)
    rest = np.sum(others, axis, keepdims=True)
    log_sum = np.log1p(rest)
    count = 1 + np.count_nonzero(others, axis, keepdims=True)
    distance = np.sum(np.where(others > 0, -shifted * others, 0), axis, keepdims=True) / (1 + rest)
    steps = additions(p, [np.exp(shifted)], axis, keepdims=True)
    if p.likely:  # An online kernel rescales its sum at each new maximum.
        steps = steps + 2 * records(np.moveaxis(x, axis, -1)).reshape(top.shape)
    error = (
        p.error(1, functions=1)  # The exponentials, and their sum rounded to the dtype.
        + (p.u + p.u_acc) * distance  # Their exponents.
        + (np.minimum(count - 1, steps) + 9)
        * p.u_acc  # Any order, and the exp and product that rescale a block.
        + count * p.tiny
        + p.error(0, functions=1) * log_sum
    )
    return Rows(x, shifted - log_sum, top, log_sum, error, p.overflows(1 + rest))
