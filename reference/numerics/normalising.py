"""Softmax and moments along the last axis, for which kernels have several honest formulas."""

import numpy as np

from reference.numerics import Array
from reference.numerics.arithmetic import add, divide, multiply, subtract
from reference.numerics.functions import FUNCTIONS, exp
from reference.numerics.named import or_not_finite
from reference.numerics.quick import highest
from reference.numerics.summation import FEW, records, together
from reference.numerics.sums import mean, total
from reference.numerics.tracked import NONE, Tracked, finite, hypot, joined, settled

_VANISHES = 1500  # A logit this far below the largest has no weight in any format.


def softmax(x: Tracked) -> Tracked:
    """It may also be `exp(x − logsumexp)`, which rounds that sum."""
    x = _with_sure_winners(x)
    shifted, top = _shifted(x)
    whole = _whole(x, exp(shifted))
    slip = 2 * x.p.u * (top.size + np.log(max(x.shape[-1], 1)))
    return divide(exp(shifted.within(slip, 1 / 3)), whole)


def log_softmax(x: Tracked, kept: float = 0) -> Tracked:
    """It may also be `x − logsumexp`. The row's sum and its log may be `kept` to that roundoff."""
    shifted, top = _shifted(x)
    log = FUNCTIONS["log"](_whole(x, exp(shifted)))
    return subtract(
        subtract(_plain(x), top), log.within(x.p.u * (top.size + log.size) + kept * (1 + log.size))
    )


def logsumexp(x: Tracked) -> Tracked:
    shifted, top = _shifted(x)
    found = add(FUNCTIONS["log"](_whole(x, exp(shifted))), top)[..., 0]
    masked = np.isneginf(x.value).all(-1) & np.isfinite(np.broadcast_to(x.likely, x.shape)).all(-1)
    return joined(
        (found, Tracked.exact(x.p, -np.inf)), lambda parts: np.where(masked, parts[1], parts[0])
    )


def _with_sure_winners(x: Tracked) -> Tracked:
    """A logit beside which all others vanish takes the whole weight, whatever its own error."""
    if x.is_exact or not highest(x.radius) > 2**-6:
        return x
    least = np.max(x.value - x.radius, -1, keepdims=True, initial=-np.inf)
    rivals = np.count_nonzero(~(x.value + x.radius < least - _VANISHES), -1, keepdims=True)
    is_known = np.isfinite(np.broadcast_to(x.likely, x.shape)).all(-1, keepdims=True)
    sure = (rivals == 1) & is_known & np.isfinite(least)
    return joined(
        (x, Tracked.exact(x.p, x.value)), lambda parts: np.where(sure, parts[1], parts[0])
    )


def _plain(x: Tracked) -> Tracked:
    return x.but(addends=None)


def _shifted(x: Tracked) -> tuple[Tracked, Tracked]:
    """Any shift gives the same softmax, so the largest true logit serves, as an exact number."""
    top = Tracked.exact(x.p, finite(x.value.max(-1, keepdims=True, initial=-np.inf)))
    least = np.max(x.value - x.radius, -1, keepdims=True, initial=-np.inf)
    if (vanishes := x.value + x.radius < least - _VANISHES).any():  # Even if it overflows to −inf.
        x = joined(
            (x, Tracked.exact(x.p, -np.inf)), lambda parts: np.where(vanishes, parts[1], parts[0])
        )
    return subtract(_plain(x), top), top


def _whole(x: Tracked, weights: Tracked) -> Tracked:
    """An online kernel rescales its sum at each new maximum, with an exp and a product."""
    found = total(weights)[..., None]
    rescalings = records(x.value)
    further = rescalings * x.p.u * found.size
    # A kernel shifts a logit of +inf by itself, and the NaN reaches the whole row.
    likely = np.where(np.isposinf(found.value), np.inf, hypot(found.likely, further / 3))
    return found.but(radius=found.radius + 9 * further, likely=likely)


def moments(x: Tracked, correction: float = 0) -> tuple[Tracked, Tracked]:
    """The variance and the mean, by two passes or by Welford's update. `E[x²] − E[x]²` is not accepted.

    In two passes, the mean's error counts only by its square. Welford's running mean is off at
    every step, and that meets each deviation. Only the steps of its error count, and in the worst
    order they come to less than a third of the likely error of a sum.
    """
    middle = mean(x)[..., None]
    own = mean(Tracked.exact(x.p, x.value))[..., None] if not x.is_exact else middle
    deviations = subtract(_plain(x), Tracked.exact(x.p, middle.value))
    count = x.shape[-1]
    found = total(multiply(deviations, deviations), max(count - correction, 0))[..., None]
    if x.p.values_only:
        return found, middle
    scale = count / max(count - correction, 1)
    first_order = 2 * scale * deviations.size.sum(-1, keepdims=True) / max(count, 1)
    radius = found.radius + first_order * own.radius + scale * middle.radius**2
    # The last steps are not averaged with others, so a few roundings of the mean count in full.
    drift = _running_drift(x)
    running = first_order * np.maximum(own.likely / 3, 2 * x.p.u * own.size + drift)
    likely = hypot(found.likely, running) + scale * middle.likely * middle.reach
    draws = (
        1
        if 20 * np.count_nonzero(drift > own.likely) > own.value.size
        else min(found.draws, middle.draws)
    )
    middle = middle.but(likely=hypot(middle.likely, drift))
    found = settled(found.but(radius=radius, likely=likely, draws=draws))
    return or_not_finite(found, _merging_overflows(x)), settled(middle)


def _merging_overflows(x: Tracked) -> Array:
    """To merge two parts of a row, Welford's update squares the gap between their means. That gap
    can span the row, so its square can be twice the sum of the squared deviations.
    """
    limit = np.sqrt(x.p.accumulator.largest) * (1 - 8 * x.p.u_acc)
    if 2 * (highest(x.size) + highest(x.radius)) < limit:
        return np.asarray(False)
    high = np.max(x.value + x.reach, -1, keepdims=True, initial=-np.inf)
    low = np.min(x.value - x.reach, -1, keepdims=True, initial=np.inf)
    return (high - low > limit) & np.isfinite(high) & np.isfinite(low)


def _running_drift(x: Tracked) -> Array:
    """On data with a trend, a running mean takes like steps in one direction, which err together."""
    if x.shape[-1] <= FEW:
        return NONE
    means = np.cumsum(finite(x.value), -1) / np.arange(1, x.shape[-1] + 1)
    means = means[..., x.shape[-1] // 8 :]  # Later steps dilute the errors of the first.
    steps, peak = np.abs(means[..., 1:] - means[..., :-1]), np.abs(means).max(-1)
    trend = finite(np.abs(means[..., -1] - means[..., 0]) / steps.sum(-1))
    return (trend * np.sqrt(together(steps, 2 * x.p.u * peak) / 3) * x.p.u * peak)[..., None]


def standardised(
    x: Tracked, middle: Tracked, scale: Tracked, weight: Tracked | None, bias: Tracked | None
) -> Tracked:
    """`(x − mean)·scale·weight + bias`, which may also be folded into one product and one sum."""
    centred = subtract(_plain(x), _plain(middle)).within(x.p.u * (x.size + 3 * middle.size), 1 / 3)
    factor = multiply(scale, weight) if weight else scale
    found = multiply(centred, factor)
    # Folded, the two products may overflow before they cancel. Unfolded, the weight comes too late
    # to bring a product back into range.
    gain = np.abs(factor.value) + factor.reach
    most = (x.size + middle.size) * (
        np.maximum(gain, np.abs(scale.value) + scale.reach) if weight else gain
    )
    if np.min(found.radius, initial=np.inf) < x.p.storage.smallest_normal * (
        2 + highest(weight.size) if weight else 2
    ):
        found = found.within(
            x.p.tiny * (2 + weight.size if weight else 2) * (x.size + middle.size > 0), 1
        )
    if not highest(most) < x.p.storage.largest:
        found = found.but(likely=np.where(most < x.p.storage.largest, found.likely, np.inf))
    if not bias:
        return found
    found = add(found, bias.within(x.p.u * bias.size))
    if highest(most) + highest(bias.size) < x.p.storage.largest:
        return found
    # Folded, the bias meets the mean's product first, and their difference may overflow by itself.
    shift = finite(np.abs(bias.value - middle.value * factor.value))
    return or_not_finite(found, np.broadcast_to(shift > x.p.storage.largest, found.shape))
