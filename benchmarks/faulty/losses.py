"""Elementwise losses and their gradients."""

from typing import Any

import numpy as np

from benchmarks.faulty.base import (
    ATTRIBUTE,
    BOUNDARY,
    FORMULA,
    LENGTH,
    PRECISION,
    RANGE,
    SHAPE,
    Base,
    Step,
    clamp,
    half,
    logistic,
    same,
    single,
    summed,
    summed_in_storage,
    times,
)


def _divisor(a: Any) -> int:
    batch = a.input.shape[0] if a.input.ndim else 1
    return {"mean": a.input.size, "batchmean": batch}.get(a.reduction, 1)


def _reduced(terms: Any, a: Any, total: Step = summed, divisor: Step = _divisor) -> Any:
    return terms if a.reduction == "none" else total(terms, a) / np.float64(divisor(a))


def _kl(a: Any, log: Step = np.log, product: Step = times, **steps: Step) -> Any:
    if a.log_target:
        return _reduced(
            np.where(a.target == -np.inf, 0, np.exp(a.target) * (a.target - a.input)), a, **steps
        )
    return _reduced(product(a.target, log(a.target) - a.input), a, **steps)


def _kl_grad(a: Any, divisor: Step = _divisor) -> Any:
    return -a.grad_output * (np.exp(a.target) if a.log_target else a.target) / divisor(a)


def _row_means(terms: Any) -> Any:
    return terms.sum(tuple(range(1, terms.ndim))) / np.prod(terms.shape[1:])


def _kl_probs(a: Any, log: Step = np.log, rows: Step = _row_means, **steps: Step) -> Any:
    terms = times(a.target, np.log(a.target) - log(a.input))
    return rows(terms) if a.reduction == "batchmean" else _reduced(terms, a, **steps)


def _kl_probs_grad(a: Any, below: Step = same) -> Any:
    return times(a.target, -a.grad_output.astype(np.longdouble) / below(a.input))


def _or_one(weight: Any) -> Any:
    return 1 if weight is None else weight


def _softplus(x: Any, log1p: Step = np.log1p) -> Any:
    return np.maximum(x, 0) + log1p(np.exp(-np.abs(x)))


def _mixed(q: Any, positive: Any, negative: Any) -> Any:
    return q * positive + negative


def _bce(a: Any, softplus: Step = _softplus, mix: Step = _mixed, **steps: Step) -> Any:
    sides = a.target * softplus(-a.input), (1 - a.target) * softplus(a.input)
    return _reduced(_or_one(a.weight) * mix(_or_one(a.pos_weight), *sides), a, **steps)


def _bce_grad(a: Any, mix: Step = _mixed, divisor: Step = _divisor) -> Any:
    sides = -a.target * logistic(-a.input), (1 - a.target) * logistic(a.input)
    return mix(_or_one(a.pos_weight), *sides) * _or_one(a.weight) * a.grad_output / divisor(a)


def _l1(a: Any, size: Step = np.abs, **steps: Step) -> Any:
    if a.weight is None:
        return _reduced(size(a.input - a.target), a, **steps)
    terms = size(a.input.astype(np.longdouble) - a.target) * a.weight
    divisor = a.weight.sum(dtype=np.longdouble) if a.reduction == "mean" else 1
    return _reduced(terms, a, **steps | {"divisor": lambda a: 1}) / divisor


def _l1_grad(a: Any, tied: Step = np.equal) -> Any:
    away = np.where(a.input > a.target, a.grad_output, -a.grad_output)
    return np.where(tied(a.input, a.target), a.grad_output if a.tie == "positive" else 0, away)


def _batch_divisor(a: Any) -> int:
    return len(a.input) if a.reduction == "mean" and a.input.ndim else _divisor(a)


def _whole_blocks(terms: Any, a: Any) -> Any:
    return terms.ravel()[: terms.size // 1024 * 1024 or None].sum()


KL = Base("kl_div", _kl)
KL_GRAD = Base("kl_div_grad", _kl_grad)
PROBS = Base("kl_div_probs", _kl_probs)
PROBS_GRAD = Base("kl_div_probs_grad", _kl_probs_grad)
BCE = Base("bce_with_logits", _bce)
BCE_GRAD = Base("bce_with_logits_grad", _bce_grad)
L1 = Base("l1_loss", _l1)
L1_GRAD = Base("l1_loss_grad", _l1_grad)

KERNELS = (
    KL.step("mean divides by the batch", FORMULA, divisor=_batch_divisor),
    KL.step("a zero target gives NaN", BOUNDARY, product=np.multiply),
    KL.step("1e-8 inside the log", RANGE, log=lambda t: np.log(t + 1e-8)),
    KL.step("clamps the target at 1e-12", RANGE, log=lambda t: np.log(np.maximum(t, 1e-12))),
    KL.step("16-bit accumulator", PRECISION, total=summed_in_storage),
    KL.reads("ignores log_target", ATTRIBUTE, log_target=False),
    KL.reads(
        "float16 batchmean of log targets is a mean",
        ATTRIBUTE,
        lambda a: a.log_target and a.reduction == "batchmean" and a.input.dtype == np.float16,
        reduction="mean",
    ),
    KL.step(
        "batchmean of a 3-D input divides by two axes",
        SHAPE,
        divisor=lambda a: (
            _divisor(a)
            * (a.input.shape[1] if a.input.ndim == 3 and a.reduction == "batchmean" else 1)
        ),
    ),
    KL.then(
        "keeps the reduced axes", SHAPE, lambda y, a: y if y.ndim else y.reshape([1] * a.input.ndim)
    ),
    KL_GRAD.step("mean divides by the batch", FORMULA, divisor=_batch_divisor),
    KL_GRAD.step("counts in float16", LENGTH, divisor=lambda a: half(float(_divisor(a)))),
    KL_GRAD.reads(
        "ignores a scalar grad_output",
        ATTRIBUTE,
        lambda a: a.reduction != "none",
        grad_output=np.ones_like,
    ),
    KL_GRAD.assumes_contiguous("target"),
    PROBS.step("1e-12 inside the log", RANGE, log=lambda x: np.log(x + 1e-12)),
    PROBS.step(
        "row means over the last axis alone",
        SHAPE,
        rows=lambda t: t.sum(-1) / t.shape[-1] if t.ndim > 1 else t,
    ),
    PROBS.step("drops the tail after blocks of 1,024", LENGTH, total=_whole_blocks),
    PROBS.in_float32(),
    PROBS_GRAD.then("has the other sign", FORMULA, lambda y, a: -y),
    PROBS_GRAD.step("1e-12 in the divisor", RANGE, below=lambda x: x + 1e-12),
    BCE.step("log(sigmoid)", RANGE, softplus=lambda x: -np.log(logistic(-x))),
    BCE.step("log(1 + exp(x))", RANGE, softplus=lambda x: np.log1p(np.exp(x))),
    BCE.step(
        "log(1 + x) for log1p", PRECISION, softplus=lambda x: _softplus(x, lambda e: np.log(1 + e))
    ),
    BCE.step(
        "softplus is linear above 20", RANGE, softplus=lambda x: np.where(x > 20, x, _softplus(x))
    ),
    BCE.step("clamps the log at -100", RANGE, softplus=lambda x: np.minimum(_softplus(x), 100)),
    BCE.step("pos_weight on the negative term", FORMULA, mix=lambda q, p, n: p + q * n),
    BCE.reads("rounds soft targets", FORMULA, target=np.round),
    BCE.reads("clamps targets by 1e-7", RANGE, target=lambda t: np.clip(t, 1e-7, 1 - 1e-7)),
    BCE.reads(
        "drops weight beside pos_weight", ATTRIBUTE, lambda a: a.pos_weight is not None, weight=None
    ),
    BCE.step("the mean of nothing is 0", BOUNDARY, divisor=lambda a: max(_divisor(a), 1)),
    BCE.assumes_contiguous("pos_weight"),
    BCE_GRAD.step("pos_weight on both terms", FORMULA, mix=lambda q, p, n: q * (p + n)),
    BCE_GRAD.reads("ignores weight", ATTRIBUTE, weight=None),
    BCE_GRAD.reads(
        "drops a lone weight under sum",
        ATTRIBUTE,
        lambda a: a.reduction == "sum" and a.pos_weight is None,
        weight=None,
    ),
    BCE_GRAD.reads("clamps at 30", RANGE, input=clamp(30)),
    BCE_GRAD.skips_tail(32),
    L1.step("16-bit accumulator", PRECISION, total=summed_in_storage),
    L1.step("float32 accumulator for float64", PRECISION, total=lambda t, a: single(t).sum()),
    L1.step("sqrt of the square", RANGE, size=lambda d: np.sqrt(d * d)),
    L1.step("skips NaN in the sum", BOUNDARY, total=lambda t, a: np.nansum(t)),
    L1.step("counts in 16 bits", LENGTH, divisor=lambda a: _divisor(a) % 65_536),
    L1_GRAD.reads("ignores tie", ATTRIBUTE, tie="zero"),
    L1_GRAD.step("ties within 1e-12", RANGE, tied=lambda x, t: np.abs(x - t) < 1e-12),
    L1_GRAD.step(
        "-0.0 is not 0.0", BOUNDARY, tied=lambda x, t: (x == t) & (np.signbit(x) == np.signbit(t))
    ),
    L1_GRAD.step("compares in float32", PRECISION, tied=lambda x, t: single(x) == single(t)),
)
