"""The two ends of a named op: reading its inputs, and rounding and qualifying its result."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics.answers import Bounded
from reference.numerics.arithmetic import cast
from reference.numerics.precision import Array, Precision
from reference.numerics.quick import some
from reference.numerics.tracked import LIKELY_SHARE, Tracked, joined, rounded, unrounded

Values: TypeAlias = ArrayLike | Tracked


def read(p: Precision, name: str, values: Values) -> Tracked:
    """An input. An earlier step's result brings its errors along."""
    return cast(values, p) if isinstance(values, Tracked) else Tracked(p.real(name, values), p)


def wide(p: Precision) -> Precision:
    """That of an op that works from a statistic of a row, such as a softmax."""
    steps = p.inner or p.accumulator
    return p if steps is p.storage else replace(p, storage=steps)


def narrowed(found: Tracked, p: Precision) -> Tracked:
    """The result of a named op, in its dtype. In 16 bits it may be one ULP off, as a function may."""
    if found.p.storage.digits <= p.storage.digits:
        return found.but(p=p)
    lost = np.isinf(found.likely) & np.isfinite(found.radius)
    found = found.but(p=p, likely=np.where(lost, found.radius, found.likely))
    found = rounded(found, 2 * p.u, 1.25 * LIKELY_SHARE * p.u)
    # An ULP stops shrinking at the subnormals.
    small = (found.radius > 0) & (found.radius < p.tiny)
    return or_not_finite(found.within(small * p.tiny, 1) if small.any() else found, lost)


def picked(holds: ArrayLike, a: Tracked, b: Tracked | float) -> Tracked:
    """By a condition that no rounding changes."""
    other = b if isinstance(b, Tracked) else Tracked.exact(a.p, b)
    return joined((a, other), lambda parts: np.where(holds, *parts))


def either(true: Tracked, *others: Tracked) -> Tracked:
    """Where rounding may choose one of the `others` instead."""
    radius, likely = true.radius, true.likely
    for other in others:
        same = (other.value == true.value) | (np.isnan(other.value) & np.isnan(true.value))
        gap = np.where(
            same, 0, np.nan_to_num(np.abs(other.value - true.value), nan=np.inf, posinf=np.inf)
        )
        radius, likely = (
            np.maximum(radius, gap + other.radius),
            np.maximum(likely, gap + other.likely),
        )
    return unrounded(true.value, radius, likely, (true, *others))


def or_not_finite(found: Tracked, where: Array) -> Tracked:
    """NaN and the infinities conform there too."""
    return found.but(likely=np.where(where, np.inf, found.likely)) if np.any(where) else found


def unknown(found: Tracked, where: ArrayLike) -> Tracked:
    """Any result conforms there."""
    return found.within(np.where(where, np.inf, 0)) if np.any(where) else found


def unspecified(found: Tracked, where: Array | bool) -> Tracked:
    """An output of which the op promises nothing there, such as the unused end of a buffer."""
    if not np.any(where):
        return found
    free = unknown(found, where)
    return free.but(stated=lambda: replace(free.bounded(), unspecified=where))


def or_also(found: Tracked, where: Array, other: Array | float, reason: str) -> Tracked:
    """Exactly `other` conforms there too, and nothing between the two."""
    if not some(where):
        return found
    second = Tracked.exact(found.p, np.where(where, other, found.value))

    def stated() -> Bounded:
        first = found.bounded()
        others = [*first.alternatives(), second.bounded()]
        return replace(first, alternatives=lambda: others, leeway=reason)

    return either(found, second).but(stated=stated)


def certain(found: Tracked, *operands: Tracked, where: Array | bool = True) -> Tracked:
    """Of exact operands, an overflow or a pole is an infinity of the right sign."""
    if not all(each.is_exact for each in operands) or not some(np.isinf(found.likely)):
        return found
    sure = np.isinf(found.likely) & where
    radius = np.where(sure & np.isinf(found.value), 0, found.radius)
    return found.but(radius=radius, likely=np.where(sure, radius, found.likely))


def only_step(found: Tracked, *operands: Tracked, where: Array | bool = True) -> Tracked:
    """Only a later step can turn an overflow or a pole into NaN, or change its sign."""
    return found.but(stated=lambda: certain(found, *operands, where=where).bounded())
