import math

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.terms import reduced, total
from reference.shared.pairs import probabilities


@ByHand
def kl_div_probs(
    p: Precision, input: ArrayLike, target: ArrayLike, *, reduction: str = "none"
) -> Bounded:
    """`t·(log t − log x)` for probabilities x and t; a zero target adds 0. batchmean is each row's
    mean, over every axis but the first, and has shape `(N,)`.

    Domain: input and target have one shape, and neither is negative.

    Bound: the accepted formulas are `t·(log t − log x)` and `t·log t − t·log x`, so
    `S = t·(|log t| + |log x|)`. Either takes one function and two roundings on a path.
    `t·log(t/x)` conforms while its quotient is a normal number, whose rounding adds `u·t`. An
    underflow of t is scaled by `|log t| + |log x|`.

    Conventions: this is the KL divergence of the AKG kernel compiler. PyTorch's `kl_div` takes
    log-probabilities as its input, and its batchmean is a single number, the sum over `shape[0]`.
    """
    domain.one_of("reduction", reduction, "none", "mean", "sum", "batchmean")
    x, t = probabilities(p, input, target)
    log_x, log_t, absent = np.log(x), np.log(t), t == 0
    spread = np.where(absent, 0, np.abs(log_t) + np.abs(log_x))
    scale = t * spread
    terms = Bounded(
        value=np.where(absent, 0, t * (log_t - log_x)),
        scale=scale,
        bound=p.error(2, functions=1) * scale + p.u * t + 2 * p.tiny + p.flush * spread,
        indeterminate=np.isinf(t) | (~np.isfinite(log_x) & (absent | (t < p.flush))),
        overflows=p.overflows(scale, t * log_t),
    )
    if reduction == "batchmean":
        return total(p, terms, tuple(range(1, x.ndim)), math.prod(x.shape[1:]))
    return reduced(p, terms, reduction)
