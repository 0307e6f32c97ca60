import numpy as np

from reference.numerics import Definition, Precision, Tracked
from reference.numerics.functions import power
from reference.numerics.named import Values, only_step, or_not_finite
from reference.shared.operands import operands


@Definition
def pow(p: Precision, input: Values, exponent: Values) -> Tracked:
    """`x^y`, with IEEE's special values: 0⁰ is 1, and a negative x needs a whole y.

    Domain: the operands broadcast.

    Bound: relative: one function, and `3·|y·log x|·u_acc` for a kernel that takes `exp(y·log x)`. A
    single whole exponent up to 3 may be multiplied out.
    One of ±½ may be a square root, which is NaN at −inf.
    """
    a, b = operands(p, input, exponent, "exponent")
    found = power(a, b.reshape() if b.value.size == 1 else b)
    found = found.reshape(*np.broadcast_shapes(a.shape, b.shape))
    rooted = np.isneginf(a.value) & (np.abs(b.value) == 0.5)
    return only_step(or_not_finite(found, rooted), a, b, where=~rooted)
