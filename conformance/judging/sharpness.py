"""Whether an error is more than honest rounding gives, and whether a bound is narrow enough to tell."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from reference.numerics import Array, Bounded
from reference.numerics.quick import highest, some
from reference.numerics.summation import SIGMAS

_LEAST_RMS = 1.5
_NEARLY = 1 - 2.0**-40  # Leaves a tie to the test itself, which divides.


def beyond_rounding(
    error: Array, likely: Array, draws: float, is_sampled: bool = False
) -> Array | None:
    """The elements at fault, if the error is too large at one of them, or in root mean square.

    A likely error that `is_sampled` has set the bound, which has judged each element already.
    """
    z = np.asarray(error / likely)
    if not (worst := highest(z)) < math.inf:
        z = np.where(np.isfinite(error) & (error > 0), z, 0)
        worst = np.nanmax(z, initial=0)
    if worst > SIGMAS and not is_sampled:
        return z > SIGMAS
    limit = most_rms(draws, z.size)
    return z > limit if worst > limit and np.vdot(z, z) > limit**2 * z.size else None


def most_rms(draws: float, size: int) -> float:
    """That of m independent errors passes `1 + 4.5/√m` of their deviation about as seldom as one
    error passes 6. Without a sum, the worst case is sharp already.
    """
    return (
        max(_LEAST_RMS, 1 + 4.5 / math.sqrt(min(draws, size) or 1)) if draws < math.inf else SIGMAS
    )


def could_be_inaccurate(error: Array, bound: Array, long_sums: Sequence[int]) -> bool:
    """The likely limit of n terms is at least 2/√n of their worst case, so most results need no more."""
    return bool(long_sums) and some(error > bound * _least_likely_share(long_sums))


def _least_likely_share(long_sums: Sequence[int]) -> float:
    return 2 / math.sqrt(max(long_sums))


def surely_accurate(answer: Bounded, long_sums: Sequence[int]) -> tuple[Array, float]:
    """An error and a factor. A result is not inaccurate if no element errs by more than their product."""
    if answer.likely is not None:
        return answer.likely, min(SIGMAS, most_rms(answer.draws, answer.value.size)) * _NEARLY
    return answer.bound, _least_likely_share(long_sums) * _NEARLY if long_sums else 1.0


def is_weak(answer: Bounded, limit: Any, floor: float, share: float = 1) -> bool:
    """A bound is too wide if it reaches this `share` of a true value that is not 0: at 1, it lets 0 pass.
    Where that value is 0, the size of the terms that cancelled stands in for it.
    """
    if answer.has_gaps:
        return True
    if answer.ends and answer.value.dtype.kind in "iu":  # Codes, of which most may be any.
        codes, (low, high) = np.iinfo(answer.value.dtype), answer.ends
        is_open = (low <= codes.min) & (codes.max <= high)
        return bool(2 * np.count_nonzero(is_open) > is_open.size)
    size = np.abs(answer.value)
    if answer.value.dtype.kind != "f" or not some(
        wide := limit >= (size if share == 1 else share * size)
    ):
        return False
    counts = np.logical_not(answer.unspecified)
    nonzero = (size > floor) & (limit >= 0) & counts
    cancelled = wide & counts & ~nonzero & (limit > np.maximum(answer.scale / 4, 4 * floor))
    loose = np.count_nonzero((wide & nonzero) | cancelled)
    return bool(2 * loose > np.count_nonzero(nonzero | cancelled))
