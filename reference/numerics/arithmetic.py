"""Casts and the four operations. A result has the precision of the first operand."""

import numpy as np

from reference.numerics.precision import Array, Precision
from reference.numerics.quick import every, highest, some
from reference.numerics.tracked import (
    LIKELY_SHARE,
    NONE,
    Addends,
    Tracked,
    born_infinite,
    combined,
    finite,
    rounded,
    unrounded,
)

Operand = Tracked | float
_DEEPEST_TREE = 16  # A longer scan is taken in blocks.


def like(x: Tracked, operand: Operand) -> Tracked:
    return operand if isinstance(operand, Tracked) else Tracked.constant(x.p, operand)


def cast(x: Tracked, p: Precision) -> Tracked:
    """The true value stays as it is, so a kernel may skip the rounding."""
    old, new = x.p.storage, p.storage
    found = x.but(p=p)
    if old is new:
        return found
    if new.digits >= old.digits and new.largest >= old.largest:
        return found
    if x.is_exact and new.holds(x.size).all():
        return found
    return rounded(found, p.u).but(addends=x.addends)


def add(a: Tracked, other: Operand) -> Tracked:
    """A chain of additions may be taken in any order, and so may a sum and what is added to it."""
    b, u = like(a, other), a.p.u
    if a.p.values_only:
        return Tracked(np.asarray(a.value + b.value), a.p)
    radius, likely = a.radius + b.radius, a.likely + b.likely
    size_a, size_b = a.size, b.size
    sizes = [a.addends.size if a.addends else size_a, b.addends.size if b.addends else size_b]
    rate: Array | float = u
    pace: Array | float = LIKELY_SHARE * u
    for chain, size in ((a.addends, sizes[1]), (b.addends, sizes[0])):
        if chain:
            parted = np.minimum(size, chain.slack)
            worst = chain.rate * size
            swamps = 32 * worst > chain.size  # Its terms are then near the spacing, or below it.
            radius = radius + worst + parted
            likely = likely + np.where(swamps, LIKELY_SHARE * worst, chain.pace * size) + parted
            rate, pace = rate + chain.rate, pace + chain.pace
    found = rounded(unrounded(a.value + b.value, radius, likely, (a, b)), u, drifts=True)
    found, both = born_infinite(found, a, b), size_a + size_b
    if not (a.addends or b.addends):
        return found.but(addends=Addends(both, rate, pace, u * both, both))
    slack = u * both + sum((x.addends.slack for x in (a, b) if x.addends), NONE)
    held, size = _held(a, size_a) + _held(b, size_b), sizes[0] + sizes[1]
    found = found.but(addends=Addends(size, rate, pace, slack, held))
    found = _in_any_order(found, held, a.p.storage.largest)
    return _in_any_order(found, size, a.p.accumulator.largest)


def _held(x: Tracked, size: Array) -> Array:
    return np.maximum(size, x.addends.held) if x.addends else size


def _in_any_order(found: Tracked, size: Array, largest: float) -> Tracked:
    """The terms of one sign may meet first, and overflow. Beside an infinity, that may be all of them."""
    if highest(size) + highest(found.radius) < largest:
        return found
    peak = np.where(np.isfinite(found.value), (size + found.size) / 2, size)
    return found.but(likely=np.where(peak + found.reach > largest, np.inf, found.likely))


def subtract(a: Tracked, other: Operand) -> Tracked:
    return add(a, -like(a, other))


def multiply(a: Tracked, other: Operand) -> Tracked:
    b = like(a, other)
    value, radius, likely = a.value * b.value, NONE, NONE
    if a.p.values_only:
        return Tracked(np.asarray(value), a.p)
    if not (a.is_exact and b.is_exact):
        size_a, size_b = a.size, b.size
        radius = a.radius * (size_b + b.radius) + size_a * b.radius
        likely = combined(a, a.likely * (size_b + b.reach), b, size_a * b.likely)
        if not every(np.isfinite(value)):  # An infinity times what may be 0, or of either sign.
            unsure = [np.isinf(x.value) & may_vanish(y) for x, y in ((a, b), (b, a))]
            likely = np.where(unsure[0] | unsure[1], np.inf, likely)
    return born_infinite(rounded(unrounded(value, radius, likely, (a, b)), a.p.u), a, b)


def as_a_step_of_a_scan(product: Tracked, state: Tracked, factor: Tracked) -> Tracked:
    """A recurrence `factor·state + x` of n steps may be taken as a tree in float32 or wider. What is added
    next then meets log₂ n additions, and not one. `state` counts its own in its addends.
    """
    chain, u = state.addends, product.p.u
    if not chain or chain.slack is NONE or u != product.p.u_acc:
        return product
    depth, scale = np.minimum(np.logaddexp2(chain.rate / u - 1, 0), _DEEPEST_TREE), factor.size
    size, slack = product.size, chain.slack * scale
    return product.but(addends=Addends(size, u * depth, LIKELY_SHARE * u * depth**0.5, slack, size))


def may_vanish(x: Tracked) -> Array:
    """Where an error may take it to 0, as a flush does, or past 0."""
    return (x.reach >= np.abs(x.value)) & (x.reach > 0)


def divide(a: Tracked, other: Operand) -> Tracked:
    """A kernel may multiply by a reciprocal that is one ULP off, and may leave the range."""
    b, p = like(a, other), a.p
    value = a.value / b.value
    if p.values_only:
        return Tracked(np.asarray(value), p)
    size, below = finite(np.abs(value)), np.where(np.isnan(b.value), 1, np.abs(b.value))
    vanishes = (below + b.radius) * p.accumulator.smallest_normal > 1
    radius = likely = np.where(vanishes, size, 0)
    if not (a.is_exact and b.is_exact):
        radius = radius + (a.radius + size * b.radius) / np.maximum(below - b.radius, 0)
        inherited = combined(a, a.likely, b, size * b.likely)
        likely = likely + inherited / np.maximum(below - b.reach, 0)
    overflows = (below > 0) & ((below - b.reach) * p.accumulator.largest < 1 + 4 * p.u_acc)
    if some(lost := overflows | (vanishes & np.isinf(value))):
        likely = np.where(lost, np.inf, likely)
    found = rounded(
        unrounded(value, radius, likely, (a, b)), p.u + 2 * p.u_acc, LIKELY_SHARE * (p.u + p.u_acc)
    )
    return born_infinite(found, a, b)
