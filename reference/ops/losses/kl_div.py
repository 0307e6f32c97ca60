import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.terms import reduced


@ByHand
def kl_div(
    p: Precision,
    input: ArrayLike,
    target: ArrayLike,
    *,
    reduction: str = "mean",
    log_target: bool = False,
) -> Bounded:
    """`t·(log t − x)` for log-probabilities x; a zero target adds 0, even beside an x
    of −inf, as in a masked vocabulary; only a NaN in x may still propagate. With `log_target`, the
    target holds `log t`. batchmean is the sum over `shape[0]`.

    Domain: target broadcasts to the shape of input, and t is not negative.

    Bound: the accepted formulas are `t·(log t − x)` and `t·log t − t·x`, so `S = t·(|log t| + |x|)`.
    Either takes one function (log or exp) and two roundings on a path. With `log_target` the
    exponent adds `|log t|·u_acc·S`. An underflow of t is scaled by `|log t| + |x|`.

    Conventions: AKG's op of this name takes probabilities for both inputs, and its batchmean is each
    row's mean: that is `kl_div_probs`. For a negative target eager gives NaN and the TorchScript
    exporter 0.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum", "batchmean")
    x = p.real("input", input)
    given = domain.broadcast("target", p.real("target", target), x.shape)
    if domain.flag("log_target", log_target):
        t, log_t, absent = p.exp(given), given, np.isneginf(given)
    else:
        domain.require(not (given < 0).any(), "target must not be negative")
        t, log_t, absent = given, np.log(given), given == 0

    spread = np.where(absent, 0, np.abs(log_t) + np.abs(x))
    # A target too small for the working type is still positive, so it keeps an infinite x.
    value = np.where(absent, 0, np.where(np.isinf(x) & (t == 0), -x, t * (log_t - x)))
    scale = t * spread
    exponent = np.where(absent, 0, np.abs(log_t)) * p.u_acc if log_target else 0.0
    vanishes = ~np.isfinite(x) & (t < p.storage.smallest_normal)
    terms = Bounded(
        value=value,
        scale=scale,
        bound=(p.error(2, functions=1) + exponent) * scale + p.tiny * (2 + spread),
        indeterminate=np.where(absent, np.isnan(x), np.isinf(given) | vanishes),
        overflows=p.overflows(t, spread, scale, t * log_t),
    )
    return reduced(p, terms, reduction)
