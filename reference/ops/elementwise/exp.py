from dataclasses import replace

from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision, functions
from reference.numerics.tracked import Tracked


@Definition
def exp(p: Precision, input: ArrayLike) -> Bounded:
    """`eˣ`.

    Domain: any input.

    Bound: relative. It is one function, and the exponent adds `2|x|·u_acc`, for a kernel that takes
    `2^(x·log₂e)`. A subnormal result may be flushed. Past the dtype's range the result must be
    infinite.
    """
    found = functions.exp(Tracked.exact(p, p.real("input", input)))
    return replace(found.bounded(), overflows=False)  # No later step can turn +inf into NaN.
