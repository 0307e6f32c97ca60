from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, Tracked, domain, read
from reference.numerics.factors import times
from reference.shared.classes import ClassBatch, only, rearranged, with_divisor_error
from reference.shared.soft_labels import SoftLabels, are_given
from reference.shared.softmax import rows_of, softmax


@ByHand
def cross_entropy_grad(
    p: Precision,
    grad_output: ArrayLike,
    input: ArrayLike,
    target: ArrayLike,
    weight: ArrayLike | None = None,
    *,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Bounded | Tracked:
    """The gradient of `cross_entropy` with respect to its input: `g·(softmax(x)·Σq − q)`, where
    `q = w·((1−ε)·onehot(t) + ε/C)`. Under the mean, g is divided by the sum of the kept targets'
    weights, and the result is NaN where that is 0. An ignored position gets 0. Class probabilities
    take the place of `onehot(t)`, and their mean is over the positions.

    Domain: that of `cross_entropy`; grad_output has the shape of its result.

    Bound: `S = |g|·(softmax(x)·Σ|q| + |q|)`, with five roundings, and with smoothing four more and
    a sum over the classes. The softmax takes one function and two roundings. It may be the
    exponential of its logarithm ℓ, which adds two roundings of ℓ, the error of the log-sum, and
    `u_acc·|logsumexp(x)|`. Underflows are scaled by g and by the weights. An ignored position may
    be NaN where the chain rule multiplies its 0 by something that is not finite.
    """
    domain.one_of("reduction", reduction, "mean", "none", "sum")
    share = domain.number("label_smoothing", label_smoothing, 0, 1)
    if are_given(input, target):
        return SoftLabels.of(p, input, target, weight, ignore_index, share).gradient(
            read(p, "grad_output", grad_output), reduction
        )
    batch = ClassBatch.of(p, input, target, weight, ignore_index)
    g = p.real("grad_output", grad_output)
    domain.has_shape("grad_output", g, batch.target.shape if reduction == "none" else ())
    divisor = batch.target_weight.sum() if reduction == "mean" else np.ones((), p.work)
    s = softmax(p, rows_of(p, batch.x, -1))
    found = _gradient(p, batch, s, g[..., None], divisor, share)
    if reduction == "mean":
        found = with_divisor_error(p, batch.target_weight, found)
    kept = batch.kept[..., None]
    undefined = s.indeterminate | np.isnan(s.value) | ~np.isfinite(g / divisor)[..., None]

    def finished(answer: Bounded) -> Bounded:
        masked = only(kept, answer)
        nan = masked.indeterminate | (~kept & (undefined | answer.overflows))
        axis = min(batch.x.ndim - 1, 1)
        return rearranged(replace(masked, indeterminate=nan), lambda a: np.moveaxis(a, -1, axis))

    return replace(
        finished(found),
        alternatives=lambda: map(finished, found.alternatives()),
        leeway="the weights sum to 0",
    )


def _gradient(
    p: Precision, batch: ClassBatch, s: Bounded, g: Array, divisor: Array, share: float
) -> Bounded:
    def summed(values: Array) -> Array:
        return np.sum(values, -1, keepdims=True)

    classes, w = len(batch.weight), batch.weight
    hot = np.arange(classes) == batch.target[..., None]
    smoothing = np.asarray(share, p.work)
    q = w * ((1 - smoothing) * hot + smoothing / classes)
    mass, gain = summed(np.abs(q)), np.abs(g / divisor)
    plain = s.value * mass + np.abs(q)
    relative = p.error(9) + (classes - 1) * p.u_acc if share else p.error(5)
    # Rounding ε moves 1 − ε by u_acc·ε.
    moved = p.u_acc * share * (s.value + hot) * np.abs(batch.target_weight)[..., None]
    # Each class that takes part can underflow, before or after its weight.
    parts = (hot | (share > 0)) * (1 + np.abs(w))
    floor = p.tiny * (1 + gain + 1 / np.abs(divisor)) * (1 + parts + s.value * summed(parts))
    bound = gain * (relative * plain + s.bound * mass + moved) + floor
    # g may meet every weight before the target is picked, and their sum before ε/C.
    reach = np.abs(w).sum() if share else np.abs(w).max()
    return Bounded(
        value=times(s.value * summed(q) - q, g) / divisor,
        scale=gain * plain,
        bound=np.where(np.isfinite(gain), bound, 0),
        indeterminate=s.indeterminate,
        overflows=s.overflows | np.isinf(g) | p.overflows(gain, reach, gain * reach, g * reach),
    )
