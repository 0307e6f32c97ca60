from numpy.typing import ArrayLike

from reference.numerics import Bounded, Definition, Precision
from reference.numerics.selections import maximum
from reference.numerics.tracked import Tracked
from reference.shared.elementwise import or_passed_through


@Definition
def relu(p: Precision, input: ArrayLike) -> Bounded:
    """`max(x, 0)`. NaN propagates.

    Domain: any input.

    Bound: exact. The sign of a zero is not judged. A comparison may read a negative subnormal as
    zero, and so let it through.
    """
    x = Tracked.exact(p, p.real("input", input))
    return or_passed_through(p, maximum(x, 0).bounded(), x.value)
