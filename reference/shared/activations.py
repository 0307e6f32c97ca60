"""What the activations share. Each of their steps may be rounded to the dtype."""

import numpy as np

from reference.numerics import Precision
from reference.numerics.arithmetic import add, multiply
from reference.numerics.functions import FUNCTIONS, monotone, sigmoid
from reference.numerics.named import Values, only_step, or_not_finite, picked, read
from reference.numerics.selections import maximum, minimum
from reference.numerics.tracked import Tracked


def function_of(p: Precision, name: str, input: Values) -> Tracked:
    """One elementary function, with IEEE's special values."""
    x = read(p, "input", input)
    return only_step(FUNCTIONS[name](x), x)


def clipped(x: Tracked, low: float, high: float) -> Tracked:
    return minimum(maximum(x, low), high)


def gated(x: Tracked, gate: Tracked) -> Tracked:
    """`x·gate`, for a gate that closes at −inf. The limit there is 0, and the product NaN."""
    gone = np.isneginf(x.value)
    return or_not_finite(multiply(picked(~gone, x, 0), gate), gone)


def logistic(x: Tracked) -> Tracked:
    """The sigmoid by steps in the dtype, which give 0 where e⁻ˣ overflows."""
    found = sigmoid(x)
    return found.within(found.size * np.where(x.p.overflows(x.p.exp(-x.value)), 1, x.p.error(2)))


def soft_positive_part(x: Tracked) -> Tracked:
    """`log1p(eˣ)`: two functions, with the error of the exponent where x is negative."""
    found = monotone(lambda z: np.logaddexp(0, z), x, 2 * np.fmin(np.maximum(-x.value, 1), 1500))
    return found.within(x.p.error(1, functions=1) * found.size)


def ramp(x: Tracked) -> Tracked:
    """`(x + 3)/6` between 0 and 1. It may also be `x/6 + 1/2`."""
    inner = clipped(x, -4, 4)
    line = multiply(add(inner, 3), Tracked.constant(x.p, x.p.work(1) / 6))
    return clipped(line.within(x.p.u * inner.size / 3), 0, 1)


def or_as_it_is(found: Tracked, x: Tracked) -> Tracked:
    """A comparison may read a subnormal as 0, and so let it through."""
    return found.within(np.where(x.size < x.p.flush, x.size, 0))
