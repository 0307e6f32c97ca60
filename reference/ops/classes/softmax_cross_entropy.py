from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain
from reference.numerics.terms import total
from reference.shared.classes import only, surprise
from reference.shared.softmax import log_softmax, rows_of, softmax


@ByHand
def softmax_cross_entropy(
    p: Precision,
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    axis: int = -1,
    reduction: str = "mean",
    scale: float = 1.0,
) -> tuple[Bounded, Bounded]:
    """`(loss, backprop)` for soft labels t: `−Σ t·log softmax(x)` along `axis`, and
    `(softmax(x) − t)·scale`. none keeps the axis at size 1, and mean divides both outputs by
    `logits.shape[0]`. A zero label adds 0. Where its logarithm is NaN, a kernel may skip it or
    propagate the NaN.

    Domain: logits and labels have one shape, with at least one class along `axis`. No label is
    infinite, and scale is finite. A row whose largest logit is infinite may give NaN.

    Bound: the logarithm is bounded as in `cross_entropy`, and the label takes one more rounding.
    A reduced loss may add up each row first, or all the terms in one sum.
    The softmax is bounded as in `cross_entropy_grad`; backprop adds five roundings of
    `S = (softmax(x) + |t|)·|scale|`: the difference, scale, the divisor, and both products.

    Conventions: this is AKG's fused op. backprop is the loss's gradient times scale only where the
    labels sum to 1. The mean is over the first axis alone, where PyTorch's is over every position.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    x, t = p.real("logits", logits), p.real("labels", labels)
    domain.require(x.ndim > 0, "logits must have an axis of classes")
    domain.has_shape("labels", t, x.shape)
    domain.require(not np.isinf(t).any(), "labels must not be infinite")
    domain.number("axis", domain.whole("axis", axis), -x.ndim, x.ndim - 1)
    domain.require(x.shape[axis] > 0, "logits must have at least one class")
    domain.require(np.isfinite(domain.number("scale", scale)), "scale must be finite")

    divisor = len(x) if reduction == "mean" else 1
    shared = rows_of(p, x, axis)
    terms = surprise(p, t, log_softmax(p, shared))

    @np.errstate(all="ignore")  # An alternative is worked out after the op has returned.
    def added(each: Bounded) -> Bounded:
        rows = total(p, each, axis, keepdims=True)
        if reduction == "none":
            return rows
        by_rows, at_once = (total(p, addends, divisor=divisor) for addends in (rows, each))
        return replace(by_rows, bound=np.fmax(by_rows.bound, at_once.bound))

    loss = replace(
        added(terms),
        alternatives=lambda: [added(only(t != 0, terms))],
        leeway="a kernel may skip a zero label",
    )
    return loss, _backprop(p, softmax(p, shared), t, scale, divisor)


def _backprop(p: Precision, s: Bounded, t: Array, scale: float, divisor: int) -> Bounded:
    factor = np.asarray(scale, p.work) / divisor
    plain = s.value + np.abs(t)
    size = np.abs(factor) * plain
    # A small factor can underflow before it meets the difference, or the difference before scale.
    floor = p.tiny * (1 + plain + abs(scale))
    return Bounded(
        value=(s.value - t) * factor,
        scale=size,
        bound=np.abs(factor) * s.bound + p.error(5) * size + floor,
        indeterminate=s.indeterminate,
        overflows=s.overflows | p.overflows(plain, plain * scale),
    )
