from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, Tracked, domain
from reference.numerics.selections import where


@ByHand
def relu_grad(p: Precision, grad_output: ArrayLike, input: ArrayLike) -> Bounded:
    """The gradient of `relu`: g where x > 0, and 0 elsewhere, at x = 0 too.

    Domain: grad_output has the input's shape, and the input holds no NaN.

    Bound: exact. A kernel may multiply g by a mask, so NaN conforms where a g that is not finite is
    masked out.

    Conventions: PyTorch passes the gradient through where x is NaN, which `x > 0` would not.
    """
    g, x = p.real("grad_output", grad_output), p.real("input", input)
    domain.has_shape("grad_output", g, x.shape)
    domain.no_nan("input", x)
    found = where(Tracked.exact(p, x > 0), Tracked.exact(p, g), 0)
    return replace(found.bounded(), indeterminate=(x <= 0) & ~np.isfinite(g))
