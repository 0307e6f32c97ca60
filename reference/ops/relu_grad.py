import numpy as np
from numpy.typing import ArrayLike

from reference.bounds import Bounded, Definition, Precision, domain


@Definition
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
    value = np.where(x > 0, g, 0)
    return Bounded(
        value, np.abs(value), np.zeros(x.shape), indeterminate=(x <= 0) & ~np.isfinite(g)
    )
