import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain, integers
from reference.numerics.functions import power
from reference.numerics.named import Values, only_step, or_not_finite
from reference.shared.operands import operands


@Definition
def pow(p: Precision, input: Values, exponent: Values) -> Tracked:
    """`x^y`, with IEEE's special values: 0⁰ is 1, and a negative x needs a whole y.

    Domain: the operands broadcast. With integers, the power fits, and 0 has no negative one.

    Bound: relative: one function, and `3·|y·log x|·u_acc` for a kernel that takes `exp(y·log x)`. A
    single whole exponent up to 3 may be multiplied out.
    One of ±½ may be a square root, which is NaN at −inf. Integers are exact, and a fraction is cut
    to 0.
    """
    a, b = operands(p, input, exponent, "exponent")
    found = power(a, b.reshape() if b.value.size == 1 else b)
    found = found.reshape(*np.broadcast_shapes(a.shape, b.shape))
    rooted = np.isneginf(a.value) & (np.abs(b.value) == 0.5)
    return only_step(or_not_finite(found, rooted), a, b, where=~rooted)


@pow.for_integers
def _(input: Array, exponent: Array) -> Array:
    domain.common_shape("exponent", exponent.shape, input.shape)
    domain.require(np.all((input != 0) | (exponent >= 0)), "it divides by 0")
    is_fraction = (exponent < 0) & (np.abs(input) != 1)
    # Only the powers of 0 and ±1 fit past 64, and those repeat.
    times = np.where((exponent < 0) | (exponent > 64), 64 + exponent % 2, exponent)
    return integers.in_range(np.power, np.where(is_fraction, 0, input), times.astype(input.dtype))
