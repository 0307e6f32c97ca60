from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Bounded, ByHand, Precision, Tracked, domain
from reference.numerics.factors import times
from reference.numerics.terms import total
from reference.shared.classes import ClassBatch, reduced_by_weight, surprise
from reference.shared.soft_labels import SoftLabels, are_given
from reference.shared.softmax import log_softmax, rows_of


@ByHand
def cross_entropy(
    p: Precision,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Bounded | Tracked:
    """`−(1−ε)·w[t]·ℓ[t] − (ε/C)·Σ w·ℓ` for `ℓ = log softmax(x)`, class indices t and
    `label_smoothing` ε, and 0 where t is `ignore_index`. The mean divides by the sum of the kept
    targets' weights, and is NaN where that is 0. A target of the input's own shape holds class
    probabilities t, and gives `−Σ w·((1−ε)·t + ε/C)·ℓ`, whose mean is over the positions.

    Domain: input is `(C,)`, `(N,C)` or `(N,C,…)` with at least one class, and target has its shape
    without C. Each target is a class or `ignore_index`. Probabilities are finite, and go with no
    `ignore_index` from 0 up. weight is `(C,)` and finite; ε lies in [0, 1].
    A logit of −inf masks its class.
    A row whose largest logit is infinite may give NaN.

    Bound: with m the largest logit and `L = log Σ exp(x − m)`, the accepted formulas for ℓ are
    `(x − m) − L` and `x − (m + L)`: two roundings of `|x| + |m| + L`. L adds one function of itself,
    and the relative error of its sum: one function, one rounding, the rounding of each exponent and
    any order of summation. An exponential that is not shifted overflows, and does not conform. The
    weight takes one more rounding, and smoothing four. The mean adds the relative error of the sum
    of the weights. With probabilities, the bound follows the formula's steps, and NaN conforms
    beside a masked class of probability 0.

    Conventions: ONNX's SoftmaxCrossEntropyLoss has no label smoothing or probabilities, and ignores
    no index unless it is given one.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    share = domain.number("label_smoothing", label_smoothing, 0, 1)
    if are_given(input, target):
        return SoftLabels.of(p, input, target, weight, ignore_index, share).loss(reduction)
    batch = ClassBatch.of(p, input, target, weight, ignore_index)
    every = surprise(p, batch.weight, log_softmax(p, rows_of(p, batch.x, -1)))
    terms = batch.at_target(every)
    if share:
        terms = _smoothed(p, terms, every, share)
    found = reduced_by_weight(p, batch, terms, reduction)
    if share and reduction != "none":
        # The losses of all classes may be added over the whole batch before ε/C scales them.
        found = replace(found, overflows=found.overflows | _overflows_accumulator(p, every))
    return found


def _overflows_accumulator(p: Precision, every: Bounded) -> bool:
    reach = np.sum(every.scale, where=np.isfinite(every.scale))
    return bool(reach > p.accumulator.largest * (1 - 8 * p.u))


def _smoothed(p: Precision, own: Bounded, every: Bounded, share: float) -> Bounded:
    classes = every.value.shape[-1]
    mean = total(p, every, -1, divisor=classes)
    rest = 1 - np.asarray(share, p.work)
    scale = rest * own.scale + share * mean.scale
    # Rounding ε moves 1 − ε by u_acc·ε, and ε/C can underflow before it meets the sum.
    factors = p.u_acc * share * own.scale + p.tiny * (2 + classes * mean.scale)
    return Bounded(
        value=times(rest, own.value) + share * mean.value,
        scale=scale,
        bound=rest * own.bound + share * mean.bound + p.error(4) * scale + factors,
        indeterminate=mean.indeterminate | (np.isinf(own.value) & (rest <= p.u)),
        overflows=mean.overflows | p.overflows(scale),
    )
