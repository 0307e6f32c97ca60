import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.factors import or_masked, product, upstream


@ByHand
def kl_div_grad(
    p: Precision,
    grad_output: ArrayLike,
    input: ArrayLike,
    target: ArrayLike,
    *,
    reduction: str = "mean",
    log_target: bool = False,
) -> Bounded:
    """`−g·t/n`, the gradient of `kl_div` with respect to input, whose values play no part. n is the
    number of elements for mean, `shape[0]` for batchmean, and otherwise 1.

    Domain: that of `kl_div`. grad_output has the shape of its result, so it is 0-d unless the
    reduction is none.

    Bound: `S = |g|·t/n`, multiplied in any order: two roundings, and two more for `1/n`. With
    `log_target`, t takes one function and its exponent adds `|log t|·u_acc·S`. An underflow of t or
    of a partial product is scaled by the other factors.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum", "batchmean")
    x = p.real("input", input)
    given = domain.broadcast("target", p.real("target", target), x.shape)
    if domain.flag("log_target", log_target):
        absent = np.isneginf(given)
        # A target too small for the working type is still positive, so it keeps an infinite g.
        t = np.where(absent, 0, np.maximum(p.exp(given), np.finfo(p.work).tiny))
        # Past 2¹⁴, t is far outside every dtype, and a larger exponent changes nothing.
        error = t * (p.error(0, functions=1) + np.minimum(np.abs(given), 2**14) * p.u_acc)
        lost = np.where(t < 2 * p.storage.smallest_normal, np.minimum(t, p.tiny), 0)
        slope = Bounded(-t, t, error + lost)
    else:
        domain.require(not (given < 0).any(), "target must not be negative")
        absent, slope = given == 0, Bounded.exact(-given)
    return or_masked(product(p, *upstream(p, grad_output, x.shape, reduction), slope), absent)
