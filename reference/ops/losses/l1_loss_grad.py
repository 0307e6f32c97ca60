from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain
from reference.numerics.factors import or_masked, times
from reference.shared.pairs import pair


@ByHand
def l1_loss_grad(
    p: Precision, grad_output: ArrayLike, input: ArrayLike, target: ArrayLike, *, tie: str = "zero"
) -> Bounded:
    """`g·sign(x − t)`, the gradient of the unreduced `l1_loss` with respect to input. Where x equals
    t it is 0, or `+g` if `tie` is positive.

    Domain: all three have one shape. `x − t` picks a branch, so it is not NaN: neither holds NaN,
    and they are not the same infinity.

    Bound: the result is exact. A subnormal g may be flushed, and so may a subnormal difference,
    which then counts as a tie or has the sign 0.

    Conventions: at a tie PyTorch gives 0 and AKG gives `+g`.
    """
    at_tie = float(domain.one_of("tie", tie, "zero", "positive") == "positive")
    x, t = pair(p, input, target)
    g = p.real("grad_output", grad_output)
    domain.has_shape("grad_output", g, x.shape)
    domain.no_nan("input", x)
    domain.no_nan("target", t)
    difference = x - t
    domain.require(not np.isnan(difference).any(), "target must not be the same infinity as input")

    def answer(tied: Array) -> Bounded:
        sign = np.where(tied, at_tie, np.sign(difference))
        found = Bounded.exact(times(sign, g), p.flush)
        return or_masked(replace(found, indeterminate=(sign == 0) & np.isinf(g)), sign == 0)

    exact, flushed = answer(x == t), answer((x == t) | (np.abs(difference) < p.flush))
    others = [*exact.alternatives(), flushed, *flushed.alternatives()]
    if (vanishes := (x != t) & (np.abs(difference) < p.flush)).any():
        others.append(Bounded.exact(np.where(vanishes, 0, exact.value)))
    return replace(
        exact,
        alternatives=lambda: others,
        leeway="a kernel may select 0 at a tie, and flush a subnormal difference",
    )
