"""The likely error of adding up terms in any order.

An addition errs by at most half the spacing q at the partial sum, so by u·peak. For scattered
terms those errors are independent, and their variance is n·(u·peak)²/3. But adding x errs by
`round(x/q)·q − x` whatever the partial sum is, so m terms that are equal on the scale of q err
together and count m² times. So do terms below q, which are simply lost,
and evenly spaced ones.
"""

import math

import numpy as np

from reference.numerics.precision import Array
from reference.numerics.quick import nonzero_in_rows, some

SIGMAS = 6.0  # An honest error stays within this many times the likely error.
FEW = 16  # So few terms are taken to err together.
_BINS = 256
_BLOCK = 1 << 15
_SPACINGS = (1.0, 0.618)  # Of q. A kernel may scale its terms first, so no grid is the true one.


def pace(sizes: Array, peak: Array, u: float) -> Array:
    """The likely error of a sum along the last axis, in units of `u·peak`.

    `sizes` are the terms' magnitudes, and no partial sum exceeds `peak`.
    """
    count = nonzero_in_rows(sizes)
    power = count**2 if sizes.shape[-1] <= FEW else together(sizes, 2 * u * peak)
    return pace_of(count, power, evenness(sizes))


def pace_of(count: Array | int, power: Array | float, even: Array) -> Array:
    """Unless a few terms hold most of the sum, its partial sums pass through finer spacings too,
    which halves the variance.
    """
    share = np.maximum(1 - 2 * even, 0.5)
    found = np.sqrt(np.maximum(power, count) * share / 3)
    return np.minimum(found, np.maximum(count - 1, 0), dtype=found.dtype)


def evenness(sizes: Array) -> Array:
    """1 for terms of one size, and 1/n where one holds the whole sum."""
    total = sizes.sum(axis=-1, keepdims=True)
    shares = sizes / np.where(total > 0, total, 1)
    squares = np.vecdot(shares, shares) * nonzero_in_rows(sizes)
    return 1 / np.maximum(squares, 1)


def together(sizes: Array, spacing: Array) -> Array:
    """Σm² over the groups of terms that err together. For scattered terms it is about their number.

    Each cell of the grid is cut in four. Opposite quarters round in opposite directions, so only
    the difference of their counts is left, as with a wave's sine and cosine.
    """
    rows, length = math.prod(sizes.shape[:-1]), sizes.shape[-1]
    flat, unit = (
        sizes.reshape(rows, length),
        np.where(spacing > 0, spacing, np.inf).reshape(rows, 1),
    )
    block = max(_BLOCK // max(length, _BINS), 1)  # It stays in the processor's cache.
    found = np.empty(rows)
    for part in (slice(at, at + block) for at in range(0, rows, block)):
        found[part] = _together(np.asarray(flat[part] / unit[part], np.float64, order="C"))
    return found.reshape(sizes.shape[:-1])


def _together(steps: Array) -> Array:
    """Of rows of terms, in units of the spacing."""
    rows, bins = len(steps), min(_BINS, 4 << steps.shape[-1].bit_length())
    weights, starts = np.minimum(2 * steps, 1).ravel(), np.arange(0, rows * bins, bins)[:, None]
    found: Array | float = 0.0
    for share in _SPACINGS:
        quarters = (steps * (4 / share)).astype(np.int64)
        quarters &= bins - 1
        quarters += starts
        halves = np.bincount(quarters.ravel(), weights, rows * bins).view(np.complex128)
        left = (halves[::2] - halves[1::2]).view(np.float64).reshape(rows, -1)
        found = np.maximum(found, np.vecdot(left, left))
    return np.maximum(found + _swallowed(steps) ** 2, _in_step(steps) ** 2)


def _swallowed(steps: Array) -> Array | float:
    """What terms below the spacing lose, less what those that round up gain, in half spacings."""
    if not some(small := steps < 1):
        return 0.0
    return 2 * np.vecdot(small, steps) - 2 * nonzero_in_rows(small & (steps > 0.5))


def _in_step(steps: Array) -> Array:
    """Evenly spaced terms err together too, if their step happens to be a multiple of the spacing."""
    rises = steps[:, 1:] - steps[:, :-1]
    even = np.abs(rises[:, 1:] - rises[:, :-1]) < 1 / 8
    return np.vecdot(even, np.minimum(np.abs(rises[:, 1:]), 1))


def drifts(steps: Array, count: Array | int) -> bool:
    """Whether many sums are at a pace that scattered terms do not reach. Their errors may share a sign."""
    fast = np.asarray(steps**2 > 4 * count / 3)
    return bool(np.count_nonzero(fast) > 0.05 * fast.size)


def gathered(values: Array, axes: tuple[int, ...]) -> Array:
    """Those axes as one, at the end."""
    axes = tuple(axis % values.ndim for axis in axes)
    moved = values.transpose([*(axis for axis in range(values.ndim) if axis not in axes), *axes])
    kept = moved.shape[: moved.ndim - len(axes)]
    return moved.reshape(*kept, math.prod(moved.shape[len(kept) :]))


def records(values: Array) -> Array:
    """How often the maximum rises along the last axis, in whichever direction it does so more."""
    highest = (np.maximum.accumulate(each, -1) for each in (values, values[..., ::-1]))
    rises = (np.count_nonzero(h[..., 1:] > h[..., :-1], axis=-1, keepdims=True) for h in highest)
    return np.maximum(*rises)
