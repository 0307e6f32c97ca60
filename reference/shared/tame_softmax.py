"""The bound of a large softmax on tame logits, in a fraction of the time that its steps take.

It follows those steps. But where nothing nears the ends of the range, no step needs its special cases, and
errors can be held in float32, as shares of the weights.
"""

import math
from dataclasses import dataclass

import numpy as np

from reference.numerics import FORMATS, Array, Precision, Tracked, normalising
from reference.numerics.quick import nonzero_in_rows
from reference.numerics.summation import FEW, SIGMAS, drifts, pace_of, records, together
from reference.numerics.sums import independent
from reference.numerics.tracked import LIKELY_SHARE

_LEAST_ELEMENTS = 1 << 14
_WIDEST, _LARGEST = 50, 1000  # Of a row of logits. The errors of its weights then fit float32.
_VANISHES = -200  # A score this far below the largest has no weight in float32.


@dataclass(frozen=True)
class Errors:
    radius: Array
    likely: Array


_NONE = Errors(np.zeros((), np.float32), np.zeros((), np.float32))


@dataclass(frozen=True)
class Weights:
    """`sizes` holds them in float32. Of each row, `count` are `seen`, and `power` counts those that
    err together.
    """

    value: Array
    sizes: Array
    errors: Errors
    seen: Array | bool
    count: Array
    power: Array
    even: Array
    draws: int


def is_plain(p: Precision) -> bool:
    """Whether it is that of an honest kernel that adds in float32."""
    in_float32 = p.work is np.float64 and p.accumulator is FORMATS["float32"]
    return in_float32 and not (p.adder or p.inner or p.values_only)


def softmax(x: Tracked) -> Tracked:
    """Along the last axis, by its steps unless it is large and tame."""
    if _is_tame(x) and (found := weighed(x.p, x.value.copy(), None, _NONE)):
        radius, likely = (each.astype(np.float64) for each in vars(found.errors).values())
        return Tracked(found.value, x.p, radius, likely, frozenset([object()]), found.draws)
    return normalising.softmax(x)


def _is_tame(x: Tracked) -> bool:
    if x.value.size < _LEAST_ELEMENTS or x.shape[-1] <= FEW or not (x.is_exact and is_plain(x.p)):
        return False
    low, high = x.value.min(-1), x.value.max(-1)
    return bool(np.all((high - low < _WIDEST) & (np.abs(high) < _LARGEST)))


def weighed(p: Precision, logits: Array, seen: Array | None, errors: Errors) -> Weights | None:
    """It overwrites the logits, which bring `errors`. None if those may halve a row's sum."""
    logits -= (top := logits.max(-1, keepdims=True))
    below = np.maximum(logits, _VANISHES, dtype=np.float32)
    value = np.exp(logits, out=logits)
    value /= (whole := value.sum(-1, keepdims=True))
    sizes = value.astype(np.float32)
    count = np.asarray(value.shape[-1] if seen is None else nonzero_in_rows(seen))[..., None]
    power = together(value, np.full(value.shape[:-1], 2 * p.u_acc))[..., None]
    even = 1 / np.maximum(np.vecdot(sizes, sizes)[..., None] * count, 1)
    pace, top = pace_of(count, power, even), np.abs(top, dtype=np.float32)
    if not (found := _of_weights(p, sizes, below, top, count, pace, errors)):
        return None
    shown = True if seen is None else seen
    if p.storage.smallest_normal > p.accumulator.smallest_normal:
        floor = ((sizes < p.storage.smallest_normal) & shown) * np.float32(p.tiny)
        found = Errors(found.radius + floor, found.likely + floor)
    draws = 1 if drifts(pace, np.maximum(count, FEW)) else independent(whole)
    return Weights(value, sizes, found, shown, count, power, even, draws)


def _of_weights(
    p: Precision, sizes: Array, below: Array, top: Array, count: Array, pace: Array, scores: Errors
) -> Errors | None:
    """`below` is each logit less the largest of its row, whose size is `top`. The steps are in float32."""
    u, rescalings = p.u_acc, records(below)
    radius, likely = scores.radius - u * below, scores.likely - LIKELY_SHARE * u * below
    reach = np.minimum(radius, SIGMAS * likely)
    likely *= 1 + reach * (0.5 + 0.22 * reach)  # What exp makes of that, up to 1.
    of_exp = (LIKELY_SHARE * u) * (4 - 2 * below)
    radius = np.expm1(radius)
    radius += (u * (8 - 2 * below)) * (1 + radius)

    added = u * np.sqrt(np.maximum(pace**2, count / 6) + (rescalings / 3) ** 2 + 1)
    whole_likely = np.hypot(np.vecdot(sizes, in_squares(likely.copy(), of_exp))[..., None], added)
    whole = np.vecdot(sizes, radius)[..., None]
    whole = whole + (count + 9 * rescalings) * u * (1 + whole)
    if not whole.max() < 1 / 2:
        return None

    # The quotient may also be the exponential of a difference, and is then rounded to the dtype.
    slip, last = 2 * u * (top + math.log(sizes.shape[-1])), 2 * p.u * (p.u > u)
    rounding = 3 * u + last + (sizes.shape[-1] + 64) * 2.0**-23 * whole
    gain = (1 + rounding + slip) / (1 - whole)
    radius *= gain.astype(np.float32)
    radius += ((whole + slip) * gain + rounding).astype(np.float32)
    likely = in_squares(likely + slip / 3, of_exp) + whole_likely.astype(np.float32)
    likely /= (1 - np.minimum(whole, SIGMAS * whole_likely)).astype(np.float32)
    likely = in_squares(likely, np.float32(LIKELY_SHARE * math.hypot(2 * u, 0.625 * last)))
    radius *= sizes
    likely *= sizes
    return Errors(radius, likely)


def in_squares(first: Array, *others: Array | np.float32) -> Array:
    """The root of the sum of their squares. It overwrites the first."""
    np.square(first, out=first)
    for each in others:
        first += np.square(each)
    return np.sqrt(first, out=first)
