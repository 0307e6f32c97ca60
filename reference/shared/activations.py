"""What the activations share. Each of their steps may be rounded to the dtype."""

import numpy as np

from reference.numerics import Precision, Tracked
from reference.numerics.arithmetic import Operand, add, multiply
from reference.numerics.functions import FUNCTIONS, monotone, sigmoid
from reference.numerics.named import Values, only_step, or_also, or_not_finite, picked, read
from reference.numerics.quick import some
from reference.numerics.selections import compare, maximum, minimum, where


def function_of(p: Precision, name: str, input: Values) -> Tracked:
    """One elementary function, with IEEE's special values."""
    x = read(p, "input", input)
    return only_step(FUNCTIONS[name](x), x)


def clipped(x: Tracked, low: Operand | None, high: Operand | None) -> Tracked:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def gated(x: Tracked, gate: Tracked) -> Tracked:
    """`x·gate`, for a gate that closes at −inf. The limit there is 0, and the product NaN."""
    gone = np.isneginf(x.value)
    return or_not_finite(multiply(picked(~gone, x, 0), gate), gone)


def logistic(x: Tracked) -> Tracked:
    return or_closed(sigmoid(x), x)


def or_closed(found: Tracked, x: Tracked) -> Tracked:
    """A sigmoid of x is 0 where e⁻ˣ overflows, and so is what it multiplies."""
    lost = x.p.overflows(x.p.exp(x.reach - x.value))
    return or_also(found, lost, 0, "e⁻ˣ overflows the dtype")


def soft_positive_part(x: Tracked) -> Tracked:
    """`log1p(eˣ)`: two functions, with the error of the exponent where x is negative."""
    found = monotone(lambda z: np.logaddexp(0, z), x, 2 * np.fmin(np.maximum(-x.value, 1), 1500))
    return found.within(x.p.error(1, functions=1) * found.size)


def ramp(x: Tracked) -> Tracked:
    """`(x + 3)/6` between 0 and 1. It may also be `x/6 + 1/2`."""
    inner = clipped(x, -4, 4)
    line = multiply(add(inner, 3), Tracked.constant(x.p, x.p.work(1) / 6))
    return clipped(line.within(x.p.u * inner.size / 3), 0, 1)


def sloped(x: Tracked, slope: Tracked) -> Tracked:
    """`slope·x` where x < 0, and x elsewhere. It may also be `max(x, 0) + slope·min(x, 0)`."""
    flat = np.isneginf(x.value) & (slope.value == 0)
    below = multiply(picked(~flat, x, 0) if flat.any() else x, slope)
    found = only_step(where(compare(np.less, x, 0), below, x), x)
    odd = flat | ((x.value >= 0) & ~np.isfinite(slope.value))
    return or_let_through(or_also(found, odd, np.nan, "0·inf is indeterminate"), x)


def or_let_through(found: Tracked, x: Tracked) -> Tracked:
    is_subnormal = (x.value < 0) & (x.value > -x.p.flush)
    return or_also(found, is_subnormal, x.value, "a comparison may read a subnormal as 0")


def or_as_it_is(found: Tracked, x: Tracked) -> Tracked:
    """A comparison may read a subnormal as 0, and so let it through."""
    if not some(subnormal := (x.size < x.p.flush) & (x.size > 0)):
        return found
    return found.within(np.where(subnormal, x.size, 0))
