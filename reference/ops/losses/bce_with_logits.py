import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.factors import times
from reference.numerics.terms import reduced
from reference.shared.logistic import bce_operands


@ByHand
def bce_with_logits(
    p: Precision,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
) -> Bounded:
    """`w·(q·t·softplus(−x) + (1−t)·softplus(x))`, with weight w and pos_weight q.

    Domain: input and target have one shape, to which both weights broadcast; t lies in [0, 1];
    no weight is infinite.

    Bound: S is the largest sum of magnitudes over three accepted formulas: the one above,
    PyTorch's `(1−t)·x + (1 + (q−1)·t)·softplus(−x)`, and
    `max(x,0) − x·t + log1p(e^−|x|) + (q−1)·t·softplus(−x)`. The longest path takes two functions
    and seven roundings: the softplus's sum, three for its factor, a product, a sum and the weight.
    The exponent adds `|x|·u_acc` of the log1p term. Underflows are scaled by both weights.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    x, t, w, q = bce_operands(p, input, target, weight, pos_weight)
    above, below = np.maximum(x, 0), np.maximum(-x, 0)
    size = above + below
    tail = np.log1p(np.exp(-size))
    miss = below + tail  # softplus(−x)
    loss = times(q * t, miss) + times(1 - t, above + tail)

    factor = 1 + np.abs(q - 1) * t
    pytorch = times(1 - t, size) + factor * miss
    symmetric = above + times(t, size) + tail + times(factor - 1, miss)
    unweighted = np.maximum(pytorch, symmetric)  # The two-softplus sum never exceeds these.
    # An infinite logit on the right side costs exactly nothing.
    unweighted = np.where(np.isinf(unweighted), np.abs(loss), unweighted)
    scale = times(np.abs(w), unweighted)
    exponent = p.u_acc * times(tail, size) * factor * np.abs(w)
    floor = 2 * p.tiny * (1 + np.abs(w)) * (1 + np.abs(q)) + p.flush * unweighted
    terms = Bounded(
        value=times(w, loss),
        scale=scale,
        bound=p.error(7, functions=2) * scale + exponent + floor,
        indeterminate=np.isinf(x),
        overflows=p.overflows(unweighted, scale, w * factor, q * miss),
    )
    return reduced(p, terms, reduction)
