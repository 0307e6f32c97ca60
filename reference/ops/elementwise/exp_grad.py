import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.factors import times
from reference.numerics.functions import exponent_error


@ByHand
def exp_grad(p: Precision, grad_output: ArrayLike, input: ArrayLike) -> Bounded:
    """`g·eˣ`, the gradient of `exp`.

    Domain: grad_output has the input's shape.

    Bound: that of `exp`, and one rounding for the product. eˣ is held in the dtype, so it may
    overflow, if only by its exponent's error, and g scales its underflow. NaN conforms where the
    product is then 0·inf.
    """
    g, x = p.real("grad_output", grad_output), p.real("input", input)
    domain.has_shape("grad_output", g, x.shape)
    power = p.exp(x)
    # eˣ is positive for every finite x, even where the working precision underflows.
    value = np.where(np.isinf(g) & np.isfinite(x), g, times(g, power))
    value = np.where(np.isinf(g) & np.isneginf(x), 0, value)
    scale = np.abs(value)
    slip = p.u_acc * exponent_error(x)
    return Bounded(
        value=value,
        scale=scale,
        bound=(p.error(1, functions=1) + slip) * scale
        + p.tiny * (1 + np.where(np.isinf(g), 0, np.abs(g))),
        indeterminate=((g == 0) & np.isinf(power)) | (np.isinf(g) & (power < 2 * p.tiny)),
        overflows=p.overflows(power * (1 + slip)),
    )
