import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision
from reference.shared.elementwise import exponent_error


@Definition
def sigmoid(p: Precision, input: ArrayLike) -> Bounded:
    """`1 / (1 + e⁻ˣ)`.

    Domain: any input.

    Bound: relative, so a small sigmoid must keep its digits. The accepted formulas are the one
    above and the two-branch form, which is `eˣ / (1 + eˣ)` for negative x. They take one function
    and three roundings: the sum, a reciprocal and a product. The exponent adds `2|x|·u_acc`, damped
    by `1 − sigmoid(x)`. Where e⁻ˣ overflows the dtype, 0 conforms too.
    """
    x = p.real("input", input)
    small = np.exp(-np.abs(x))
    value = np.where(x < 0, small, 1) / (1 + small)
    relative = p.error(3, functions=1) + exponent_error(p, x) * (1 - value)
    bound = relative * value + 2 * p.tiny

    def after_overflow() -> list[Bounded]:
        lost = p.overflows(p.exp(-x))
        return [Bounded(np.where(lost, 0, value), value, np.where(lost, 0, bound))]

    return Bounded(
        value, value, bound, alternatives=after_overflow, leeway="e⁻ˣ overflows the dtype"
    )
