from numpy.typing import ArrayLike

from reference.bounds import Bounded, Definition, Precision


@Definition
def neg(p: Precision, input: ArrayLike) -> Bounded:
    """`−x`.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged.
    """
    return Bounded.exact(-p.real("input", input))
