import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.shared.classes import ClassBatch, reduced_by_weight, surprise


@ByHand
def nll_loss(
    p: Precision,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
    ignore_index: int = -100,
) -> Bounded:
    """`−w[t]·x[t]` for log-probabilities x and class indices t, and 0 where t is `ignore_index`.
    The mean divides by the sum of the kept targets' weights, and is NaN where that is 0.

    Domain: input is `(C,)`, `(N,C)` or `(N,C,…)` with at least one class, and target has its shape
    without C. Each target is a class or `ignore_index`. weight is `(C,)` and finite.

    Bound: one rounding of `S = |w·x|`. The mean adds the relative error of the sum of the weights.
    An ignored position is exactly 0, whatever its input holds.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    batch = ClassBatch.of(p, input, target, weight, ignore_index)
    size = np.where(np.isfinite(batch.x), np.abs(batch.x), 0)
    log_p = batch.at_target(Bounded(batch.x, size, np.zeros_like(size)))
    return reduced_by_weight(p, batch, surprise(p, batch.target_weight, log_p), reduction)
