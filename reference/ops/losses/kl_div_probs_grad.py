from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision
from reference.numerics.factors import or_masked, product, reciprocal, upstream
from reference.shared.pairs import probabilities


@ByHand
def kl_div_probs_grad(
    p: Precision, grad_output: ArrayLike, input: ArrayLike, target: ArrayLike
) -> Bounded:
    """`−g·t/x`, the gradient of the unreduced `kl_div_probs` with respect to input. A zero target
    gives 0.

    Domain: all three have one shape, and neither input nor target is negative.

    Bound: `S = |g|·t/x`, multiplied in any order: two roundings, and one more for `1/x`. An
    underflow of `1/x` or of a partial product is scaled by the other factors.

    Conventions: AKG's published gradient kernel computes `+g·t/x`. The derivative has the other
    sign, and is what this op means.
    """
    x, t = probabilities(p, input, target)
    found = product(p, *upstream(p, grad_output, x.shape), Bounded.exact(-t), reciprocal(p, x))
    value = np.where(np.isinf(t) & np.isinf(x), np.nan, found.value)
    return or_masked(replace(found, value=value), t == 0)
