from numpy.typing import ArrayLike

from reference.numerics import Definition, Precision
from reference.numerics.tracked import Tracked


@Definition
def neg(p: Precision, input: ArrayLike) -> Tracked:
    """`−x`.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged.
    """
    return -Tracked.exact(p, p.real("input", input))
