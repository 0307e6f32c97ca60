"""How far one tensor is from another: as a figure to show, and element by element."""

import numpy as np

from conformance.core.dtypes import is_float, widened
from conformance.core.values import flattened
from reference.numerics import Array
from reports.format.layers import NOT_FINITE

_MOST_BELOW_CHANNEL = (
    64  # A spread that is smaller than its channel's by more than this really is so.
)


def numbers(value: Array) -> Array:
    """Any value as one tensor, with its reals in float64."""
    return widened(flattened(value))


@np.errstate(all="ignore")
def gaps(first: Array, second: Array) -> Array:
    """Of two tensors of one shape. Other than reals are 0 or infinitely far apart, and so are NaN and inf."""
    if not (is_float(first.dtype) and is_float(second.dtype)):
        return np.where(first == second, 0, np.inf)
    found = np.asarray(np.abs(first - second))
    if np.isfinite(found.max(initial=0)):
        return found
    same = (first == second) | (np.isnan(first) & np.isnan(second))
    return np.where(same, 0, np.where(np.isnan(found), np.inf, found))


def distance(actual: Array, true: Array) -> float:
    """The largest difference over the largest value, or 1 for whole numbers. It decides no verdict.

    A negative element that both have exactly, as a mask is, says nothing of the others' size.
    """
    actual, true = numbers(actual), numbers(true)
    if actual.shape != true.shape:
        return NOT_FINITE
    apart = gaps(actual, true)
    if not (worst := apart.max(initial=0)) or not is_float(true.dtype):
        return float(worst > 0)
    size = np.abs(true).max(where=np.isfinite(true) & ((apart > 0) | (true > 0)), initial=0)
    return min(float(worst) / (float(size) or 1), NOT_FINITE)


def _channels(tensor: Array) -> list[tuple[Array, list[int]]]:
    """For each axis of several places: a row for each place, and the shape in which the rows broadcast."""
    return [
        (np.moveaxis(tensor, axis, 0).reshape(size, -1), [size, *[1] * (tensor.ndim - axis - 1)])
        for axis, size in enumerate(tensor.shape)
        if size > 1 and tensor.size
    ]


def channel_sizes(tensor: Array, least: int = 1) -> Array:
    """For each element, the largest magnitude in its smallest channel that has at `least` so many."""
    own = np.nan_to_num(np.abs(tensor), nan=0, posinf=0)
    found = np.full(tensor.shape, own.max(initial=0))
    for rows, shape in _channels(own):
        if rows.shape[1] >= least:
            found = np.minimum(found, rows.max(1).reshape(shape))
    return found


def pooled(spread: Array) -> Array:
    """A few samples can be small by luck, so each element gets at least the median of the quietest
    channel that it lies in. Unlike a mean, that is blind to masks and to neighbours of another size.
    """
    floor = np.asarray(np.inf)
    for rows, shape in _channels(np.where(spread > 0, spread, np.inf)):
        rows, counts = np.sort(rows), np.isfinite(rows).sum(1)
        medians = rows[np.arange(len(rows)), np.maximum(counts - 1, 0) // 2]
        floor = np.minimum(floor, np.where(counts, medians, medians.min()).reshape(shape))
    floor = np.minimum(floor, np.where(spread > 0, _MOST_BELOW_CHANNEL * spread, np.inf))
    return np.maximum(spread, np.where(np.isfinite(floor), floor, 0))


@np.errstate(all="ignore")
def multiples(apart: Array, yardstick: Array) -> Array:
    """An infinite yardstick says that rounding may change anything there."""
    return np.where((apart == 0) | np.isinf(yardstick), 0, apart / yardstick)
