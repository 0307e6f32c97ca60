"""Whether two tensors that were evaluated exactly differ by no more than rounding and quantization explain.

What is left between them comes from constants that a converter has worked out or rounded. So both are
evaluated again from the tensors that the models share, with each constant shaken by its own likely error.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from conformance.core.dtypes import is_float
from conformance.model.comparing.losses import MASKED
from conformance.model.comparing.shaking import ROUNDINGS
from conformance.model.layers.distance import channel_sizes, gaps, multiples, numbers, pooled
from reference.numerics import Array

# For so many runs, how far beyond the spread a tensor may lie and still be worth more of them. Fewer
# runs make it harder to pass, and take less time.
_HOPELESS = {1: 30, 3: 6, 8: 1}
_MOST_IN_A_CHANNEL = 8


def is_plainly_same(own: Array, true: Array, u: float) -> bool:
    """Within a few roundings of each element's channel."""
    apart = gaps(own, true)
    if not (apart.any() and is_float(true.dtype)):
        return not apart.any()
    return bool(
        (apart <= _floor(true, u, of_channels=False)).all() or (apart <= _floor(true, u)).all()
    )


def _floor(true: Array, u: float, of_channels: bool = True) -> Array:
    """A mask's constant says nothing of the size of its neighbours."""
    own = np.nan_to_num(np.abs(true), nan=0, posinf=0)
    if of_channels:
        own = np.maximum(own, channel_sizes(np.where(true > MASKED, true, 0)))
    return 2 * ROUNDINGS * u * own


@np.errstate(all="ignore")
def is_within_spread(
    own: Array, true: Array, u: float, moves: Callable[[int], Iterable[Array]]
) -> bool:
    """`moves` gives how far each of the two moves in a shaken run."""
    apart, squares, is_real = gaps(own, true), np.zeros(true.shape), is_float(true.dtype)
    least = _floor(true, u, of_channels=False) / 8 if is_real else 0
    floor = _floor(true, u) / 2 if is_real else 0
    for run in range(max(_HOPELESS)):
        squares = squares + sum(np.square(each) for each in moves(run))
        if run + 1 in _HOPELESS:
            spread = pooled(np.maximum(np.sqrt(squares / (run + 1)), least))
            overall, worst_channel = _excess(multiples(apart, np.maximum(spread, floor)))
            if overall <= 1 and worst_channel <= 1:
                return True
            if _HOPELESS[run + 1] < overall < np.inf:
                return False
    return False


def _excess(shares: Array) -> tuple[float, float]:
    """Their root mean square over what chance gives: in all, and in the worst channel along any axis.
    Of few elements all may be large, and so may those of a channel, which share their weights.
    """
    squares, axes = np.square(shares), range(shares.ndim)
    channels = (squares.mean(tuple(a for a in axes if a != axis)).max() for axis in axes)
    overall = math.sqrt(squares.mean()) / (2 + 6 / math.sqrt(squares.size))
    return overall, math.sqrt(max(channels, default=0)) / _MOST_IN_A_CHANNEL


def moved_by(shaken: Array | None, still: Array) -> Array:
    """A run that gives no such tensor shows nothing."""
    if shaken is None or (found := numbers(shaken)).size != still.size:
        return np.zeros(still.shape)
    return gaps(found.reshape(still.shape), still)
