"""Sums in any order, in the accumulator's precision.

The terms' own errors add in full, since equal terms and terms with a common factor err alike.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, Precision
from reference.numerics.arithmetic import multiply
from reference.numerics.long_sums import LONG, lost_by_a_running_mean, narrowed_limit
from reference.numerics.quick import highest, in_shape, nonzero_in_rows, some
from reference.numerics.summation import FEW, SIGMAS, drifts, gathered, pace
from reference.numerics.terms import sums_exactly
from reference.numerics.tracked import (
    NONE,
    Addends,
    Tracked,
    finite,
    hypot,
    joined,
    rounded,
    unrounded,
)

_MOST_DRAWS = 4096


def along(x: Tracked, axes: tuple[int, ...]) -> Tracked:
    """Those axes as one, at the end."""
    return x.moved(lambda array: gathered(array, axes))


def total(
    x: Tracked,
    divisor: ArrayLike | None = None,
    may_run: bool = True,
    scales: Sequence[float] = (),
) -> Tracked:
    """Along the last axis. A kernel may divide the sum or each term by the exact `divisor`. If it
    `may_run`, it may also keep a running mean. With the `scales` at which it may hold the terms,
    a long sum is held to the real orders.
    """
    if x.p.values_only:
        return Tracked(np.asarray(x.value.sum(-1) / (1 if divisor is None else divisor)), x.p)
    if x.p.adder and x.shape[-1]:
        return x.p.adder(x, None if divisor is None else np.asarray(divisor)[..., None])[..., -1]
    sizes = x.size
    value, size, count = x.value.sum(-1), sizes.sum(-1), nonzero_in_rows(sizes + x.radius)
    radius, likely = (
        in_shape(a, x.shape).sum(-1) if not x.is_exact else NONE for a in (x.radius, x.likely)
    )
    inherited = unrounded(value, radius, likely, [x])
    steps = pace(sizes, peak_of(size, value), x.p.u_acc)
    scattered = np.sqrt(np.maximum(count - 1, 0) / 6)
    found = summed(inherited, size, count, np.maximum(steps, scattered))
    if scales and x.shape[-1] > LONG:
        real = real_pace(x, steps, peak_of(size, value), scales, may_run and divisor is not None)
        if some(real < steps):  # These errors lean one way, in all rows alike.
            found = summed(inherited, size, count, np.maximum(real, scattered)).but(draws=1)
    is_plain = divisor is None or (not may_run and np.frexp(divisor)[0] == 0.5)
    if is_plain and x.is_exact and x.shape[-1] > FEW:
        found = _exact_on_a_grid(found, x)
    if divisor is None:
        return finished(found)
    p, by = x.p, np.abs(np.asarray(divisor))
    # The divisor, its reciprocal and the product of each term, which may underflow.
    found = found.within(
        3 * p.u_acc * size + by * np.minimum(size, count * p.accumulator.tiny), 1 / 3
    )
    scaled = (np.where(by > 0, each / by, 0) for each in (found.radius, found.likely))
    return rounded(
        found.but(value=np.asarray(value / divisor), radius=next(scaled), likely=next(scaled)),
        p.u,
    )


def real_pace(
    x: Tracked, steps: Array, peak: Array, scales: Sequence[float], may_run: bool = False
) -> Array:
    """That of a long sum in the real orders, where `steps`, for any order, would leave it weak."""
    unit = SIGMAS * x.p.u_acc * peak
    limit = narrowed_limit(x.p, x.value, any_order := steps * unit, peak, scales)
    if may_run and some(limit < any_order):
        limit = np.fmax(limit, lost_by_a_running_mean(x.value))
    scattered = math.sqrt(x.shape[-1] / 6)
    return np.where(limit < any_order, np.clip(limit / unit, scattered, steps), steps)


def _exact_on_a_grid(found: Tracked, terms: Tracked) -> Tracked:
    """Terms on a coarse grid add up exactly in any order. Their mean does not, if it is a running one."""
    exact = sums_exactly(terms.p, Bounded(terms.value, terms.size, NONE), -1)
    if not (exact := exact & np.isfinite(found.likely)).any():
        return found
    floor = np.minimum(found.radius, terms.shape[-1] * terms.p.accumulator.tiny)
    radius, likely = (np.where(exact, floor, each) for each in (found.radius, found.likely))
    return found.but(radius=radius, likely=likely)


def mean(x: Tracked) -> Tracked:
    return total(x, x.shape[-1])


def peak_of(size: Array, value: Array) -> Array:
    """The largest partial sum in any order: all the terms of one sign."""
    return (size + finite(np.abs(value))) / 2


def summed(inherited: Tracked, size: Array, count: Array | int, steps: Array) -> Tracked:
    """Adds the error of `count` terms whose sizes add up to `size`, at the `pace` of `steps`."""
    p = inherited.p
    rate, peak = np.maximum(count - 1, 0) * p.u_acc, peak_of(size, inherited.value)
    most = size + inherited.radius
    floor = np.minimum(most, count * p.accumulator.tiny)
    radius = inherited.radius + rate * most + floor
    likely = hypot(inherited.likely, (steps * p.u_acc) * (peak + inherited.likely)) + floor
    if not highest(most) < p.accumulator.largest / 4:
        # Beside an infinity, all the finite terms may have one sign.
        high = np.where(np.isfinite(inherited.value), peak, size) + inherited.reach
        likely = np.where(high * (1 + rate) < p.accumulator.largest * (1 - 8 * p.u), likely, np.inf)
    draws = (
        1
        if highest(count) > FEW and drifts(steps, count)
        else min(inherited.draws, independent(inherited.value))
    )
    return inherited.but(
        radius=radius, likely=likely, draws=draws, addends=Addends(size, rate, steps * p.u_acc)
    )


def finished(found: Tracked) -> Tracked:
    """A sum, rounded from the accumulator to the dtype."""
    return rounded(found, found.p.u).but(addends=found.addends)


def independent(values: Array) -> int:
    """Equal sums are likely to be the same sum, with the same error."""
    if values.size < 2:
        return 1
    rising = np.sort(values.flat[:_MOST_DRAWS])
    is_partly_nan = math.isnan(rising[-1]) and not math.isnan(rising[0])
    return 1 + int(np.count_nonzero(rising[1:] > rising[:-1])) + is_partly_nan


def running_total(x: Tracked) -> Tracked:
    """Along the last axis. Each is a sum of its own terms in any order."""
    if x.p.adder and x.shape[-1]:
        return x.p.adder(x, None)
    sizes, length = x.size, x.shape[-1]
    value, size = np.cumsum(x.value, -1), np.cumsum(sizes, -1)
    radius, likely = (np.cumsum(np.broadcast_to(a, x.shape), -1) for a in (x.radius, x.likely))
    count = np.arange(1, length + 1)
    steps = np.broadcast_to((count - 1) / math.sqrt(3), x.shape).copy()
    # Between two lengths that are looked at, the share of terms that err together is the larger.
    ends = [
        length >> halvings for halvings in range(length.bit_length()) if length >> halvings > FEW
    ]
    shares = [
        pace(sizes[..., :end], peak_of(size, value)[..., end - 1], x.p.u_acc) / end for end in ends
    ]
    for end, share, shorter in zip(ends, shares, shares[1:], strict=False):
        steps[..., end // 2 : end] = np.maximum(share, shorter)[..., None] * count[end // 2 : end]
    found = summed(unrounded(value, radius, likely, [x]), size, count, steps)
    return rounded(found, x.p.u).but(draws=min(found.draws, independent(value[..., -1:])))


def scattered_total(base: Tracked, terms: Tracked, places: Array) -> Tracked:
    """Adds each of `terms` to the element of `base` at its flat place. Any of them may err together."""

    def added(start: Array, each: Array) -> Array:
        found = np.array(np.broadcast_to(start, base.shape), base.p.work).ravel()
        np.add.at(found, places.ravel(), np.broadcast_to(each, terms.shape).ravel())
        return found.reshape(base.shape)

    radius, likely = added(base.radius, terms.radius), added(base.likely, terms.likely)
    inherited = unrounded(added(base.value, terms.value), radius, likely, (base, terms))
    count = added(base.size + base.radius > 0, np.ones(()))
    steps = np.maximum(count - 1, 0) / math.sqrt(3)
    return rounded(summed(inherited, added(base.size, terms.size), count, steps), base.p.u)


def product(x: Tracked) -> Tracked:
    """Along the last axis."""
    one = Tracked.exact(x.p, np.ones((*x.shape[:-1], 1)))
    return running_product(x if x.shape[-1] else one)[..., -1]


def running_product(x: Tracked) -> Tracked:
    """Along the last axis. In any order k factors take k − 1 roundings, so one order bounds them all,
    but for a partial product that leaves the range.
    """
    found, step = x, 1
    while step < x.shape[-1]:
        later = multiply(found[..., step:], found[..., :-step])
        found, step = (
            joined((found[..., :step], later), lambda parts: np.concatenate(parts, -1)),
            2 * step,
        )
    sizes, p = x.size + x.radius, x.p
    most = np.cumprod(np.maximum(sizes, 1), -1)
    overflows, underflows = most > p.storage.largest, _underflows(p, x)
    lost = overflows | (underflows & np.isinf(found.value))
    found = found.but(likely=np.where(lost, np.inf, found.likely))
    return found.within(np.where(overflows | underflows, p.tiny * most, 0), 1)


def _underflows(p: Precision, x: Tracked) -> Array:
    sizes = np.where(np.isinf(x.value), 1, x.size)
    least = np.cumprod(np.clip(sizes - x.radius, 0, 1), -1)
    return (least < p.storage.smallest_normal) & (np.cumprod(sizes + x.radius > 0, -1) > 0)
