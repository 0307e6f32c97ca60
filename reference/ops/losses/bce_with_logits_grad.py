from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, domain
from reference.numerics.factors import product, times, upstream
from reference.shared.logistic import bce_operands


@ByHand
def bce_with_logits_grad(
    p: Precision,
    grad_output: ArrayLike,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    pos_weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
) -> Bounded:
    """`g·w·((1−t)·sigmoid(x) − q·t·sigmoid(−x))/n`, the gradient of `bce_with_logits` with respect
    to input. n is the number of elements for mean, and otherwise 1.

    Domain: that of `bce_with_logits`. grad_output has the shape of its result, so it is 0-d unless
    the reduction is none.

    Bound: S is `|g·w|/n` times the largest sum of magnitudes over three accepted slopes: the one
    above, PyTorch's `(1 − t + q·t)·sigmoid(x) − q·t`, and `(1−t) − (1 + (q−1)·t)·sigmoid(−x)`, which
    differentiating PyTorch's forward formula gives. The longest path takes one function and seven
    roundings: two in the sigmoid, three for its factor, a product and a difference. The exponent
    adds `|x|·u_acc` of the sigmoid's slope. The slope is then multiplied by g, w and `1/n` in any
    order, and an underflow of a partial product is scaled by the other factors. They may also
    multiply each term first, so NaN conforms for an infinite g.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    x, t, w, q = bce_operands(p, input, target, weight, pos_weight)
    hit, miss = 1 / (1 + np.exp(-x)), 1 / (1 + np.exp(x))
    positive = np.abs(q) * t
    factor = 1 + t + positive
    # The first formula's sum never exceeds PyTorch's.
    scale = np.maximum(factor * hit + positive, 1 - t + (1 + np.abs(q - 1) * t) * miss)
    exponent = p.u_acc * times(hit * miss, np.abs(x)) * factor
    slope = Bounded(
        value=(1 - t) * hit - q * t * miss,
        scale=scale,
        bound=p.error(7, functions=1) * scale + exponent + 2 * p.tiny * (1 + np.abs(q)),
    )
    weights = [] if weight is None else [Bounded.exact(w)]
    outer = [*upstream(p, grad_output, x.shape, reduction), *weights]
    found = product(p, *outer, slope)
    # Autograd multiplies each term by the outer factors before it subtracts them.
    spread = product(p, *outer, Bounded.exact(factor + positive))
    return replace(
        found,
        bound=found.bound + 4 * p.tiny * factor,
        indeterminate=found.indeterminate | np.isinf(spread.value),
        overflows=found.overflows | spread.overflows,
    )
