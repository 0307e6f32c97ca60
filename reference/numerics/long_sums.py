"""What a long sum loses in the orders that kernels really take, found by adding up its very terms.

Any order includes the sorted one, in which equal terms meet and err together. That is priced even where
it costs a few percent. So where it would let a sum be off by more than `WEAK`, the sum is held to the
orders that do not look at the values: forwards, backwards, at random, in lanes and in blocks.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from reference.numerics.precision import Array, Precision
from reference.numerics.quick import some

LONG = 1 << 14
WEAK = 2.0**-11  # Of the sum of the terms of one sign.
# Terms that a kernel computes may be scaled before or after they are added, which moves them on the grid.
ANY_SCALE = (1.0, 0.618, 0.707, 0.785, 0.866, 0.937)
_MARGIN = 2  # For the orders and scales between those that are tried.
_STRETCHES = 16
_LANES, _BLOCKS = (2, 3, 8), (2, 4)
_HEAVY = 2.0**-10  # A term with this share of the sum may come first, and swallow the others.


def narrowed_limit(
    p: Precision, terms: Array, limit: Array, peak: Array, scales: Sequence[float]
) -> Array:
    """`limit` is what sums along the last axis may lose in any order. This is never more."""
    if terms.shape[-1] <= LONG or not some(weak := np.asarray(limit > WEAK * peak)):
        return limit
    weak &= (np.abs(terms).max(-1) < _HEAVY * peak) & (peak < p.accumulator.largest / 4)
    weak &= 2 * np.abs(terms.sum(-1)) > peak  # Where they cancel, little would be gained.
    found = np.array(np.broadcast_to(limit, weak.shape))
    for at in map(tuple, np.argwhere(weak)):
        least, most = WEAK * peak[at], found[at]
        for lost in _losses(terms[at], scales):
            if (least := max(least, _MARGIN * lost)) >= most:
                break
        found[at] = min(least, most)
    return found


def _losses(terms: Array, scales: Sequence[float]) -> Iterator[float]:
    """A float64 sum is never weak, so these are in float32."""
    shuffled = np.random.default_rng(0).permutation(terms)
    for scale in scales:
        given, mixed = ((each * scale).astype(np.float32) for each in (terms, shuffled))
        orders = [given[:, None], given[::-1, None], mixed[:, None]]
        if scale == 1:  # Lanes and blocks lose less, unless the terms repeat in step with them.
            orders += [_folded(given, width) for width in _LANES]
            orders += [_folded(given, width).sum(1, keepdims=True) for width in _BLOCKS]
        yield from (_lost(each) / scale for each in orders)


def _folded(terms: Array, width: int) -> Array:
    return np.pad(terms, [(0, -len(terms) % width)] + [(0, 0)] * (terms.ndim - 1)).reshape(
        -1, width, *terms.shape[1:]
    )


def _lost(lanes: Array) -> float:
    """Each column is added up in order. What one stretch loses and another gains cancels only by luck."""
    stretches = _folded(lanes, -(-len(lanes) // _STRETCHES))
    ends = np.cumsum(stretches.reshape(-1, lanes.shape[1]), 0).reshape(stretches.shape)[:, -1]
    gained = np.diff(ends.astype(np.float64), axis=0, prepend=0)
    return float(np.abs(gained - stretches.sum(1, np.float64)).sum())


def lost_by_a_running_mean(terms: Array) -> Array:
    """Times their number. Each step is rounded on the mean's grid, and later steps dilute its error."""
    counts = np.arange(1, terms.shape[-1] + 1)
    means = np.cumsum(terms, -1) / counts
    steps, grid = np.diff(means), np.spacing(np.abs(means[..., 1:]).astype(np.float32))
    lost = (np.rint(steps / grid) * grid - steps) * counts[1:]
    return _MARGIN * np.abs(np.cumsum(lost, -1)).max(-1)
