import sys
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain

Range = tuple[Array, Array, Array]  # A magnitude, and the least and most that a kernel may find.


@ByHand
def lamb_update(
    p: Precision,
    grad: ArrayLike,
    v: ArrayLike,
    m: ArrayLike,
    param: ArrayLike,
    *,
    beta1: float,
    beta2: float,
    epsilon: float,
    step: int,
    weight_decay: float,
    use_weight_decay: bool = True,
) -> tuple[Bounded, Bounded, Bounded]:
    """LAMB's step before the trust ratio, as `(update, next_v, next_m)`. The moments are
    `next_m = β₁·m + (1−β₁)·grad` and `next_v = β₂·v + (1−β₂)·grad²`. Dividing each by `1 − βᵗ` at
    t = `step` gives m̂ and v̂, and `update = m̂/(√v̂ + epsilon) + weight_decay·param`. Without
    `use_weight_decay` the last term is left out. So is any term whose beta or `weight_decay` is 0,
    though NaN also conforms if its input is not finite.

    Domain: the inputs have one shape, and v is not negative. Both betas lie in [0, 1), `step` is a
    positive integer, and `epsilon` and `weight_decay` are finite and not negative.

    Bound: a moment may also be `old + (1−β)·(new − old)`, which sets S and takes five roundings,
    and one more for the square. Rounding β to float32 moves both weights. It also moves βᵗ, which
    adds `(8 + t)·u_acc` of itself as a function or a running product; beside `1 − βᵗ` both are
    magnified. The update takes the whole range of quotients that these errors and underflows allow,
    and eleven roundings: three for m̂, three for √v̂, two for epsilon, two for the quotient and one
    for the sum. The decay takes three. Where the denominator can underflow to 0 any update conforms,
    and where v̂ can overflow the quotient may be 0.

    Conventions: this is AKG's op. PyTorch and ONNX have no LAMB of their own.
    """
    g = p.real("grad", grad)
    old_v, old_m, weights = p.real("v", v), p.real("m", m), p.real("param", param)
    for name, values in (("v", old_v), ("m", old_m), ("param", weights)):
        domain.has_shape(name, values, g.shape)
    domain.require(not (old_v < 0).any(), "v must not be negative")
    for name, beta in (("beta1", beta1), ("beta2", beta2)):
        domain.require(0 <= domain.number(name, beta) < 1, f"{name} must lie in [0, 1), not {beta}")
    for name, amount in (("epsilon", epsilon), ("weight_decay", weight_decay)):
        domain.number(name, amount, 0, sys.float_info.max)
    domain.require(domain.whole("step", step) > 0, f"step must be positive, not {step}")
    if not domain.flag("use_weight_decay", use_weight_decay):
        weights = np.zeros_like(weights)

    next_m, next_v = _moment(p, old_m, g, beta1, 5), _moment(p, old_v, g * g, beta2, 6)
    m_hat, v_hat = _corrected(p, next_m, beta1, step), _corrected(p, next_v, beta2, step)
    quotient = _quotient(p, next_m, m_hat, v_hat, epsilon)
    decay = weight_decay * weights if weight_decay else np.zeros_like(weights)
    decay_bound = p.error(3) * np.abs(decay) + p.tiny * (2 + weight_decay)
    if weight_decay:
        decay_bound = decay_bound + p.tiny * np.abs(weights)
    update = Bounded(
        value=quotient.value + decay,
        scale=quotient.scale + np.abs(decay),
        bound=np.nan_to_num(quotient.bound + decay_bound, nan=np.inf),
        indeterminate=next_m.indeterminate | next_v.indeterminate | ~np.isfinite(weights),
        overflows=quotient.overflows | next_m.overflows | next_v.overflows | p.overflows(decay),
    )
    vanishes = next_v.overflows | p.overflows(v_hat[2])
    decay_alone = replace(
        update,
        value=np.where(vanishes & ~np.isnan(update.value), decay, update.value),
        bound=np.where(vanishes, decay_bound, update.bound),
    )
    return (
        replace(
            update,
            alternatives=lambda: [decay_alone],
            leeway="the second moment overflows the dtype",
        ),
        next_v,
        next_m,
    )


def _moment(p: Precision, old: Array, new: Array, beta: float, roundings: int) -> Bounded:
    keep = p.work(beta)
    value = keep * old + (1 - keep) * new if beta else new
    old_size = np.where(np.isfinite(old), np.abs(old), 0)
    both = old_size + np.abs(new)
    scale = old_size + (1 - keep) * both
    slip = max(abs(reading - beta) for reading in p.readings(beta)) + p.tiny
    return Bounded(
        value=value,
        scale=scale,
        bound=p.error(roundings) * scale + slip * both + 4 * p.tiny,
        indeterminate=~np.isfinite(old) | np.isinf(new),
        overflows=p.overflows(new, new - old, value * (1 + p.error(roundings))),
    )


def _corrected(p: Precision, moment: Bounded, beta: float, step: int) -> Range:
    """The size of a moment over `1 − βᵗ`."""
    divisors = [-np.expm1(step * np.log(p.work(reading))) for reading in p.readings(beta)]
    slip = (8 + step) * p.u_acc * (1 - min(divisors)) + p.tiny
    size = np.abs(moment.value)
    least = np.where(np.isinf(size), size, size - moment.bound) / (max(divisors) + slip)
    most = (size + moment.bound) / np.maximum(min(divisors) - slip, 0)
    return size / divisors[0], np.maximum(least - p.tiny, 0), most + p.tiny


def _quotient(p: Precision, next_m: Bounded, m_hat: Range, v_hat: Range, epsilon: float) -> Bounded:
    """`m̂/(√v̂ + epsilon)`."""
    below, least_below, most_below = (np.sqrt(part) + epsilon for part in v_hat)
    least_below = np.maximum(least_below - p.tiny, 0)
    size, least, most = m_hat[0] / below, m_hat[1] / (most_below + p.tiny), m_hat[2] / least_below
    return Bounded(
        value=np.copysign(size, next_m.value),
        scale=size,
        bound=np.maximum(most - size, size - least) + p.error(11) * most + p.tiny,
        overflows=p.overflows(m_hat[2], most * (1 + p.error(11))) | (least_below == 0),
    )
