"""Comparisons, choices and roundings to whole numbers. Where intervals overlap they may go either way.

A truth value is 0 or 1, with a radius of 1 where it is open.
"""

from collections.abc import Callable

import numpy as np

from reference.numerics import Array
from reference.numerics.arithmetic import Operand, like
from reference.numerics.summation import SIGMAS
from reference.numerics.tracked import Tracked, joined, settled, unrounded


def _gap(a: Array, b: Array) -> Array:
    """Equal infinities, and NaN, which only propagates, are no distance apart."""
    gap = np.abs(a - b)
    return np.where(np.isnan(gap), 0, gap)


def compare(test: Callable[[Array, Array], Array], a: Tracked, other: Operand) -> Tracked:
    a, b = settled(a), settled(like(a, other))
    value = np.asarray(test(a.value, b.value), a.p.work)
    if a.is_exact and b.is_exact:
        return Tracked(value, a.p)
    gap = np.abs(a.value - b.value)
    radius, likely = (
        np.asarray(((gap <= by) & (by > 0)) | np.isinf(by), a.p.work)
        for by in (a.radius + b.radius, a.reach + b.reach)
    )
    return unrounded(value, radius, likely, (a, b))


def where(condition: Tracked, a: Tracked, other: Operand) -> Tracked:
    b, holds = like(a, other), condition.value != 0
    chosen = joined((a, b), lambda parts: np.where(holds, *parts))
    if not np.any(condition.radius):
        return chosen
    passed_over = joined((b, a), lambda parts: np.where(holds, *parts))
    gap = np.where(a.value == b.value, 0, np.abs(a.value - b.value))

    def widened(is_open: Array, own: Array, others: Array) -> Array:
        return np.where(is_open > 0, np.maximum(own, gap + others), own)

    radius = widened(condition.radius, chosen.radius, passed_over.radius)
    likely = widened(condition.likely, chosen.likely, passed_over.likely)
    return settled(unrounded(chosen.value, radius, likely, (a, b, condition)))


def maximum(a: Tracked, other: Operand) -> Tracked:
    """NaN propagates."""
    b = like(a, other)
    if a.is_exact and b.is_exact:
        return Tracked.exact(a.p, np.maximum(a.value, b.value))
    both = joined((a, b), lambda parts: np.stack(np.broadcast_arrays(*parts)))
    return largest(both, 0)


def minimum(a: Tracked, other: Operand) -> Tracked:
    return -maximum(-a, -like(a, other))


def largest(x: Tracked, axis: int) -> Tracked:
    """Each element counts by as much as its interval reaches past the largest."""
    value = x.value.max(axis, keepdims=True)
    if x.is_exact:
        return Tracked(np.asarray(value.squeeze(axis)), x.p)
    gap = _gap(value, x.value)
    radius, likely = (x.radius - gap).max(axis), (x.likely - gap / SIGMAS).max(axis)
    return settled(unrounded(value.squeeze(axis), radius, likely, [x]))


def place_of_largest(x: Tracked, axis: int) -> Tracked:
    """The first of exact ties. The radius reaches to the farthest place that may win instead."""
    x, place = settled(x), x.value.argmax(axis, keepdims=True)
    found = Tracked.exact(x.p, place.squeeze(axis))
    if x.is_exact:
        return found
    gap = _gap(np.take_along_axis(x.value, place, axis), x.value)
    places = np.arange(x.shape[axis]).reshape(
        [-1 if i == axis % len(x.shape) else 1 for i in range(len(x.shape))]
    )

    def farthest(by: Array) -> Array:
        by = np.broadcast_to(by, x.shape)
        by = by + np.take_along_axis(by, place, axis)
        return (
            np.where((gap <= by) & (by > 0), np.abs(places - place), 0).max(axis).astype(x.p.work)
        )

    return unrounded(found.value, farthest(x.radius), farthest(x.reach), [x])


def in_order(x: Tracked, descending: bool) -> tuple[Tracked, Tracked]:
    """Sorted along the last axis, and the places that they came from.

    NaN is the largest, and ties may come in any order.
    """
    if not descending:
        return _rising(settled(x))
    values, places = (each[..., ::-1] for each in _rising(settled(x)[..., ::-1]))
    return values, places.but(value=x.shape[-1] - 1 - places.value)


def _rising(x: Tracked) -> tuple[Tracked, Tracked]:
    order = np.argsort(x.value, -1, kind="stable")
    value = np.take_along_axis(x.value, order, -1)
    lost = np.isinf(np.broadcast_to(x.likely, x.shape)).any(-1, keepdims=True)

    def spread(by: Array) -> Array:
        """The k-th smallest lies between the k-th smallest of the lower ends and of the upper."""
        ends = (np.sort(x.value + step, -1) for step in (by, -by))
        return np.maximum(*(_gap(end, value) for end in ends))

    def is_open(by: Array) -> Array:
        keys = np.where(np.isnan(value), np.inf, value)
        reach = np.take_along_axis(np.broadcast_to(by, x.shape), order, -1)
        ahead = np.fmax.accumulate(keys + reach, -1)[..., :-1]
        behind = np.fmin.accumulate((keys - reach)[..., ::-1], -1)[..., -2::-1]
        close = np.zeros(x.shape, bool)
        close[..., 1:] = ahead >= behind
        close[..., :-1] |= ahead >= behind
        return np.where(close | lost, x.shape[-1], 0).astype(x.p.work)

    places = unrounded(order.astype(x.p.work), is_open(x.radius), is_open(x.reach), [x])
    if x.is_exact:
        return Tracked(value, x.p), places
    likely = np.where(lost, np.inf, spread(x.reach))
    return settled(unrounded(value, spread(x.radius), likely, [x])), places


def stepped(function: Callable[[Array], Array], x: Tracked) -> Tracked:
    """`function` rises in steps, as floor, round and sign do."""
    value = function(x.value)
    if x.is_exact:
        return x.but(value=np.asarray(value))
    radius, likely = (
        np.maximum(*(_gap(function(x.value + step), value) for step in (by, -by)))
        for by in (x.radius, x.reach)
    )
    return settled(unrounded(value, radius, np.where(np.isinf(x.likely), np.inf, likely), [x]))
