from numpy.typing import ArrayLike

from reference.answers import Bounded
from reference.definition import Definition
from reference.precision import Precision


@Definition
def neg(p: Precision, input: ArrayLike) -> Bounded:
    """`−x`.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged.
    """
    return Bounded.exact(-p.real("input", input))
