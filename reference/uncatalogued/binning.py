"""Which bin a real falls in: among sorted boundaries, among the powers of two, or on one side of 0."""

import numpy as np

from reference.numerics import Array, Precision, Tracked
from reference.numerics.arithmetic import may_vanish
from reference.numerics.choices import one_of_two
from reference.numerics.named import unknown
from reference.numerics.quick import in_shape
from reference.numerics.selections import where
from reference.numerics.tracked import settled, unrounded


def _between(p: Precision, x: Tracked, value: Array, low: Array, high: Array) -> Tracked:
    """Whole numbers that x decides."""
    radius = np.asarray(np.maximum(value - low, high - value), p.work)
    likely = np.where(np.isinf(x.likely), np.inf, radius)
    found = unrounded(np.asarray(value, p.work), radius, likely, [x.but(p=p)])
    return one_of_two(found, low, high, high - low == 1)


def _reach(x: Tracked) -> Array:
    return np.where(np.isfinite(x.value), x.reach, 0)


def bucket(p: Precision, x: Tracked, boundaries: Tracked, right: bool) -> Tracked:
    """How many boundaries lie below x or, on the `right`, not above it. If the boundaries have several
    rows, x has as many.
    """

    def count(side: int) -> Array:
        values = np.asarray(x.value + side * _reach(x))
        limits = np.sort(boundaries.value - side * _reach(boundaries), -1)
        if limits.ndim == 1:
            return np.asarray(np.searchsorted(limits, values, "right" if right else "left"))
        found = np.zeros(values.shape, np.int64)
        for row in np.ndindex(limits.shape[:-1]):
            found[row] = np.searchsorted(limits[row], values[row], "right" if right else "left")
        return found

    value = count(0)
    ends = (value, value) if x.is_exact and boundaries.is_exact else (count(-1), count(1))
    # A search by halving and a count of comparisons differ on NaN, and on boundaries out of order.
    is_sorted = (boundaries.value[..., :-1] <= boundaries.value[..., 1:]).all()
    is_lost = np.isnan(x.value) | (not is_sorted or np.isinf(boundaries.likely).any())
    return _between(p, unknown(x, is_lost), value, *ends)


def frexp(p: Precision, x: Tracked) -> tuple[Tracked, Tracked]:
    """The mantissa, from ½ up to 1, and the exponent, in `p`. That of 0 is 0."""
    size, reach = np.abs(x.value), _reach(x)
    mantissa, exponent = np.frexp(x.value)
    smallest = x.p.storage.smallest_normal * 2 * x.p.storage.u
    low, high = (np.frexp(np.maximum(size + step, smallest))[1] for step in (-reach, reach))
    low, high = np.where(reach > 0, low, exponent), np.where(reach > 0, high, exponent)
    vanishes = may_vanish(x)
    low, high = (
        np.where(vanishes, np.minimum(low, 0), low),
        np.where(vanishes, np.maximum(high, 0), high),
    )
    jump = np.where(vanishes, 2, np.where(low < high, 0.5, 0))
    radius, likely = (
        np.where(jump > 0, jump, np.ldexp(in_shape(each, x.shape).astype(x.p.work), -exponent))
        for each in (x.radius, x.likely)
    )
    fraction = unrounded(mantissa, radius, np.where(np.isinf(x.likely), np.inf, likely), [x])
    return settled(fraction), _between(p, unknown(x, ~np.isfinite(x.value)), exponent, low, high)


def sign_bit(x: Tracked) -> Tracked:
    """That of NaN may be either."""
    is_open = np.asarray(may_vanish(x) | np.isnan(x.value) | np.isinf(x.likely), x.p.work)
    return unrounded(np.asarray(np.signbit(x.value), x.p.work), is_open, is_open, [x])


def with_sign_of(x: Tracked, other: Tracked) -> Tracked:
    return where(sign_bit(other), -abs(x), abs(x))
