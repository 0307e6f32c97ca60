from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.terms import reduced
from reference.shared.classes import surprise, weighted_mean
from reference.shared.pairs import pair


@ByHand
def l1_loss(
    p: Precision,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
) -> Bounded:
    """`w·|x − t|`. With a weight, the mean divides by its sum, and is NaN where that is 0.

    Domain: all inputs have one shape, and the weight is finite.

    Bound: a difference of two inputs is rounded once however much cancels, so `S = |w|·|x − t|` and
    there is one rounding, and one more for the weight. Either input, and the difference, may be
    flushed. A weighted mean adds the relative error of the sum of the weights. NaN conforms where a
    zero weight meets an infinite distance.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    x, t = pair(p, input, target)
    distance = np.abs(x - t)
    bound = p.error(1) * distance + 3 * p.flush
    terms = Bounded(distance, distance, bound, overflows=p.overflows(distance))
    if weight is None:
        return reduced(p, terms, reduction)
    w = p.real("weight", weight)
    domain.has_shape("weight", w, x.shape)
    domain.require(np.isfinite(w).all(), "weight must be finite")
    size, bound = (np.where(np.isinf(distance), 0, each) for each in (distance, bound))
    terms = surprise(p, -w, replace(terms, scale=size, bound=bound))
    return weighted_mean(p, terms, w) if reduction == "mean" else reduced(p, terms, reduction)
