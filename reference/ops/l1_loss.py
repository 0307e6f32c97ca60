import numpy as np
from numpy.typing import ArrayLike

from reference.bounds import Bounded, Definition, Precision, domain
from reference.bounds.reductions import reduced
from reference.families.pairs import pair


@Definition
def l1_loss(
    p: Precision, input: ArrayLike, target: ArrayLike, *, reduction: str = "mean"
) -> Bounded:
    """`|x − t|`.

    Domain: input and target have one shape.

    Bound: a difference of two inputs is rounded once however much cancels, so `S = |x − t|` and
    there is one rounding. Either input, and the difference, may be flushed.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    x, t = pair(p, input, target)
    distance = np.abs(x - t)
    bound = p.error(1) * distance + 3 * p.flush
    return reduced(
        p, Bounded(distance, distance, bound, overflows=p.overflows(distance)), reduction
    )
