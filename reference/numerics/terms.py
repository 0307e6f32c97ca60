"""Sums and means of bounded terms.

Any order of summation conforms, so n nonzero terms add (n−1)·u_acc·S: equal terms err in one
direction, which rules out √n. That term is dropped where every partial sum is exact.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from reference.numerics.answers import Bounded
from reference.numerics.long_sums import ANY_SCALE, LONG, narrowed_limit
from reference.numerics.precision import Array, Precision
from reference.numerics.quick import every, in_shape, some
from reference.numerics.summation import SIGMAS, gathered, pace

Axis = int | tuple[int, ...] | None

_FEW = 64


def total(
    p: Precision, terms: Bounded, axis: Axis = None, divisor: Any = 1, keepdims: bool = False
) -> Bounded:
    """The sum of `terms` over `axis`, divided by the exact number `divisor`."""

    def added(values: Any) -> Array:
        """A scalar stays one, since arithmetic on a 0-d array takes ten times as long."""
        return np.add.reduce(values, axis, keepdims=keepdims)  # type: ignore[call-overload]

    def anywhere(mask: Array | bool) -> Array | bool:
        if not some(mask):
            return False
        return added(in_shape(mask, np.shape(terms.value))) > 0

    scale, count = added(terms.scale), added(terms.scale != 0)
    # A kernel may divide each term first, which is only exact for a power of two.
    if some(exact := np.frexp(divisor)[0] == 0.5):
        exact = exact & sums_exactly(p, terms, axis).reshape(scale.shape)
    ordering = (count - (count > 0)) * ~exact * p.u_acc
    steps = np.minimum(ordering, p.u_acc * additions(p, [terms.scale, terms.value], axis, keepdims))
    if p.likely and np.size(terms.value) > LONG * scale.size:
        steps = _in_real_orders(p, terms, axis, divisor, steps, scale)
    # Three more roundings: the sum to the dtype, the divisor or its reciprocal, and the quotient.
    bound = (added(terms.bound) + (steps + p.error(3)) * scale) / divisor
    finite_scale = scale
    if not every(np.isfinite(scale)):
        finite_scale = added(np.where(np.isfinite(terms.scale), terms.scale, 0))
    return Bounded(
        value=added(terms.value) / divisor,
        scale=scale / divisor,
        bound=bound + p.tiny + count * p.accumulator.tiny,
        indeterminate=anywhere(terms.indeterminate),
        overflows=anywhere(terms.overflows) | (finite_scale * (1 + ordering) > _limit(p)),
    )


def _in_real_orders(
    p: Precision, terms: Bounded, axis: Axis, divisor: Any, steps: Array, scale: Array
) -> Array:
    """`steps` is the share of S that the sum may lose in any order."""
    rows = gathered(terms.value, _axes(axis, terms.value.ndim))
    shares, sizes = (np.reshape(each, rows.shape[:-1]) for each in (steps, scale))
    peak = np.maximum(np.abs(rows.sum(-1)), sizes / 2)
    scales = (*ANY_SCALE, *(1 / abs(each) for each in np.unique(divisor) if each not in (0, 1)))
    limit = narrowed_limit(p, rows, shares * sizes, peak, scales)
    scattered = SIGMAS * p.u_acc * math.sqrt(rows.shape[-1] / 6)
    return np.fmin(steps, np.maximum(limit / sizes, scattered).reshape(scale.shape))


def _axes(axis: Axis, rank: int) -> tuple[int, ...]:
    return tuple(range(rank)) if axis is None else normalize_axis_tuple(axis, rank)


def additions(
    p: Precision, terms: Sequence[Array], axis: Axis, keepdims: bool = False
) -> Array | int:
    """How many times `u_acc·S` a sum may lose: n − 1, or with `p.likely` what honest rounding gives.

    The first of `terms` adds up to S. The others are further ways to split the same sum.
    """
    shape = np.shape(terms[0])
    axes = _axes(axis, len(shape))
    count = math.prod(shape[each] for each in axes)
    if count > _FEW:
        p.long_sums.append(count)
    if count <= _FEW or not p.likely:
        return max(count - 1, 0)
    rows = [gathered(np.where(np.isfinite(each), np.abs(each), 0), axes) for each in terms]
    found = np.max([pace(each, rows[0].sum(-1), p.u_acc) for each in rows], 0)
    found = np.minimum(SIGMAS * np.maximum(found, math.sqrt(count / 6)), count - 1)
    return np.expand_dims(found, axes) if keepdims else found


def reduced(p: Precision, terms: Bounded, reduction: str) -> Bounded:
    """A loss under PyTorch's `reduction`. The mean of nothing is NaN."""
    if reduction == "none":
        return terms
    shape = np.shape(terms.value)
    batch = shape[0] if shape else 1
    divisors = {"sum": 1, "mean": np.size(terms.value), "batchmean": batch}
    return total(p, terms, divisor=divisors[reduction])


def _limit(p: Precision) -> float:
    return p.accumulator.largest * (1 - 8 * p.u)


def sums_exactly(p: Precision, terms: Bounded, axis: Axis) -> Array:
    """Whether all terms lie on a grid so coarse that the accumulator holds any sum of them."""
    reach = np.add.reduce(terms.scale, axis, keepdims=True)
    shift = p.accumulator.digits - np.frexp(reach)[1]

    def on_grid(values: Array) -> Array:
        steps = np.ldexp(values, shift)
        return np.asarray(np.logical_and.reduce(steps == np.rint(steps), axis))

    if reach.size == 1 and np.size(terms.value) > _FEW:  # The first few nearly always settle it.
        first = terms.value[(slice(_FEW),) * terms.value.ndim]
        if not (found := on_grid(first)).all():
            return found
    return on_grid(terms.value)
