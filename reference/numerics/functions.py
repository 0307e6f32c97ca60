"""Elementary functions. Each may be 4 ULP off, as vectorised libraries document."""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from reference.numerics import Array, gaussian
from reference.numerics.arithmetic import Operand, like, may_vanish
from reference.numerics.quick import highest
from reference.numerics.tracked import (
    LIKELY_SHARE,
    NONE,
    Tracked,
    born_infinite,
    finite,
    rounded,
    unrounded,
)

_WIDEST_EXPONENT = 1500  # Past it, eˣ has overflowed or underflowed in every format.
_Function = Callable[[Array], Array]
_Spread = Callable[[Array], Array]  # How far the result moves, at most, if x moves this far.


def _evaluated(found: Tracked, further: Array | float = 0.0) -> Tracked:
    """`further` is relative, and in units of the accumulator's roundoff."""
    p = found.p
    likely = LIKELY_SHARE * (p.u + (3 + further) * p.u_acc)
    found = rounded(found, p.error(0, functions=1) + further * p.u_acc, likely)
    # An ULP stops shrinking at the subnormals, so a result may be further off than its own size.
    least = p.error(0, functions=1) * p.storage.smallest_normal
    if np.min(found.radius, initial=least) < least:
        floor = np.where(found.radius > 0, least, 0)
        return found.but(
            radius=np.maximum(found.radius, floor), likely=np.maximum(found.likely, floor)
        )
    return found


def _passed_on(x: Tracked, value: Array, spread: _Spread) -> Tracked:
    if x.is_exact:
        return Tracked(np.asarray(value), x.p)
    still, reach = ~np.isfinite(x.value) | (x.radius == 0), x.reach
    likely = np.where(still | (reach == 0), 0, spread(reach) * (x.likely / reach))
    likely = np.where(np.isinf(x.likely), np.inf, likely)
    return unrounded(value, np.where(still, 0, spread(x.radius)), likely, [x])


def monotone(function: _Function, x: Tracked, further: Array | float = 0.0) -> Tracked:
    """The ends of the interval bound it. One outside the domain gives NaN, and so no bound."""
    value = function(x.value)
    if x.p.values_only:
        return Tracked(np.asarray(value), x.p)

    def spread(by: Array) -> Array:
        ends = np.maximum(*(np.abs(function(x.value + step) - value) for step in (by, -by)))
        return np.where(np.isfinite(value), ends, np.where(np.isnan(ends), np.inf, 0))

    return born_infinite(_evaluated(_passed_on(x, value, spread), further), x)


def exponent_error(x: Array) -> Array:
    """In roundings. eˣ may be taken as `2^(x·log₂e)`, which rounds the constant and the product."""
    return 2 * np.fmin(np.abs(x), _WIDEST_EXPONENT)


def exp(x: Tracked) -> Tracked:
    value = x.p.exp(x.value)

    def spread(by: Array) -> Array:
        near = value * np.expm1(np.minimum(by, 1))
        return near if highest(by) < 1 else np.where(by < 1, near, np.exp(x.value + by) - value)

    found = _passed_on(x, value, spread)
    if not value.all():  # Only at −inf is the 0 exact. Elsewhere the reference has underflowed.
        found = found.within((value == 0) * np.isfinite(x.value) * np.finfo(x.p.work).tiny)
    return _evaluated(found, exponent_error(x.value))


def sigmoid(x: Tracked) -> Tracked:
    """`1/(1 + e⁻ˣ)`: a function, whose exponent's error is damped, and three roundings."""

    def function(values: Array) -> Array:
        small = np.exp(-np.abs(values))
        return np.maximum(small, values >= 0) / (1 + small)  # Far quicker than `where`.

    if x.p.values_only:
        return monotone(function, x)
    found = monotone(function, x, exponent_error(x.value) * function(-finite(x.value)))
    most = found.size + found.radius
    # A result is flushed only once, but among subnormals that are kept, the last step rounds again.
    again = 0 if x.p.flush else np.minimum(most, x.p.tiny)
    return found.within(x.p.error(3) * most + again, LIKELY_SHARE / math.sqrt(3))


def _wave(function: _Function, slope: _Function, x: Tracked) -> Tracked:
    """Reducing the argument leaves an absolute error of one rounding of 1, or of a smaller x."""
    found = _passed_on(
        x, function(x.value), lambda by: np.minimum((np.abs(slope(x.value)) + by / 2) * by, 2)
    )
    return _evaluated(found.within(x.p.u_acc * np.minimum(x.size, 1)))


def _gaussian(function: _Function, x: Tracked) -> Tracked:
    """Vectorised libraries fit a polynomial to erf, whose error of up to 6 ULP of 1 is absolute."""
    value = function(x.value)

    def spread(by: Array) -> Array:
        nearest = np.maximum(np.abs(x.value) - by, 0)
        return np.minimum(2 / math.sqrt(math.pi) * np.exp(-(nearest**2)) * by, 2)

    return rounded(_passed_on(x, value, spread).within(12 * x.p.u_acc, 1 / 4), x.p.error(2))


def tan(x: Tracked) -> Tracked:
    found = monotone(np.tan, x)
    pole = [np.abs(np.cos(x.value)) <= by for by in (x.radius, x.reach)]
    return found.but(
        radius=np.where(pole[0], np.inf, found.radius),
        likely=np.where(pole[1], np.inf, found.likely),
    )


def power(base: Tracked, exponent: Operand) -> Tracked:
    """It may be taken as `exp(y·log x)`, or for a small whole exponent by multiplying."""
    y = like(base, exponent)
    # numpy takes a square root for a single exponent of ½, which has no value at −inf.
    value = np.power(
        np.where(np.isinf(base.value) & (y.value % 1 != 0), np.inf, base.value), y.value
    )
    if y.is_exact and not y.value.any():
        return Tracked.exact(base.p, value)
    whole = (y.value == np.rint(y.value)) & (y.radius == 0)
    radius = likely = NONE
    if not (base.is_exact and y.is_exact):
        radius = _corners(base, y, whole, base.radius, y.radius)
        shares = [np.where(x.reach > 0, x.likely / x.reach, 0) for x in (base, y)]
        likely = _corners(base, y, whole, base.reach, y.reach) * np.maximum(*shares)
        undefined = ((base.value < 0) & (y.radius > 0)) | (~np.isfinite(base.value) & may_vanish(y))
        likely = np.where(undefined | np.isinf(base.likely + y.likely), np.inf, likely)
    found = unrounded(value, radius, likely, (base, y))
    if np.ndim(y.value) == 0 and whole and abs(y.value) <= 3:
        found = _inverted(found) if y.value < -1 else found
        return born_infinite(
            rounded(found, base.p.error(int(abs(y.value) + (y.value < 0)))), base, y
        )
    return born_infinite(_evaluated(found, 3 * finite(np.abs(np.log(np.abs(value))))), base, y)


def _inverted(found: Tracked) -> Tracked:
    """In `1/(x·x)` the product may overflow, which gives 0, or underflow, which loses its digits."""
    p, size = found.p, found.size
    most, least = (size + found.radius) * (1 + p.error(4)), (size - found.radius) * (1 - p.error(4))
    share = np.where(most * p.storage.smallest_normal > 1, most * p.tiny, 0)
    error = np.where(least * p.storage.largest < 1, size, 0)
    return found.within(error + most * share / np.maximum(1 - share, 0), 1)


def _corners(base: Tracked, y: Tracked, whole: Array, by_base: Array, by_y: Array) -> Array:
    """For a whole exponent only the base's size matters, and it cannot fall below 0."""
    middle = np.where(whole, np.abs(base.value), base.value)
    low = np.where(middle < by_base, np.where(whole, 0, np.nan), middle - by_base)
    exponents = (y.value - by_y, y.value + by_y) if np.any(by_y) else (y.value,)
    value = np.power(middle, y.value)
    ends = (
        np.abs(np.power(*end) - value)
        for end in itertools.product((low, middle + by_base), exponents)
    )
    still = ~np.isfinite(base.value) | (by_base + by_y == 0)
    return np.where(still, 0, functools.reduce(np.maximum, ends))


def _with_exponent(function: _Function) -> Callable[[Tracked], Tracked]:
    return lambda x: monotone(function, x, exponent_error(x.value))


def _cosh(x: Tracked) -> Tracked:
    return monotone(
        np.cosh, abs(x), exponent_error(x.value)
    )  # It is convex, so the far end moves it most.


_PLAIN: dict[str, _Function] = {
    **{
        name: getattr(np, name)
        for name in ("log", "log2", "log10", "log1p", "sqrt", "tanh", "exp2")
    },
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    "rsqrt": lambda values: 1 / np.sqrt(values),
}
FUNCTIONS: dict[str, Callable[[Tracked], Tracked]] = {
    **{name: functools.partial(monotone, function) for name, function in _PLAIN.items()},
    "exp": exp,
    "expm1": lambda x: monotone(np.expm1, x, np.where(x.value > 0, exponent_error(x.value), 0)),
    "sinh": _with_exponent(np.sinh),
    "cosh": _cosh,
    "sin": functools.partial(_wave, np.sin, np.cos),
    "cos": functools.partial(_wave, np.cos, np.sin),
    "tan": tan,
    "erf": functools.partial(_gaussian, gaussian.erf),
    "erfc": functools.partial(_gaussian, gaussian.erfc),
}
