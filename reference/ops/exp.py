from numpy.typing import ArrayLike

from reference.bounds import Bounded, Definition, Precision
from reference.families.elementwise import exponent_error


@Definition
def exp(p: Precision, input: ArrayLike) -> Bounded:
    """`eˣ`.

    Domain: any input.

    Bound: relative. It is one function, and the exponent adds `2|x|·u_acc`, for a kernel that takes
    `2^(x·log₂e)`. Past the dtype's range the result must be infinite.
    """
    x = p.real("input", input)
    value = p.exp(x)
    relative = p.error(0, functions=1) + exponent_error(p, x)
    return Bounded(value, value, relative * value + p.tiny)
