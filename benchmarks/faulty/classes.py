"""Losses over classes."""

from typing import Any

import numpy as np

from benchmarks.faulty.base import (
    ATTRIBUTE,
    BOUNDARY,
    FORMULA,
    LENGTH,
    PRECISION,
    RANGE,
    Base,
    Step,
    half,
    same,
    summed,
    summed_in_storage,
    through,
    times,
)


def _largest(x: Any, axis: int) -> Any:
    return x.max(axis, keepdims=True)


def _log_softmax(x: Any, axis: int, shift: Step = _largest, seen: Step = same) -> Any:
    shifted = x - shift(x, axis)
    return shifted - np.log(seen(np.exp(shifted)).sum(axis, keepdims=True))


def _kept(a: Any) -> Any:
    return a.target != a.ignore_index


def _classes_last(a: Any, kept: Step) -> tuple[Any, Any, Any, Any]:
    """The input, the class weights, which positions count, and their one-hot targets."""
    x = np.moveaxis(a.input, min(a.input.ndim - 1, 1), -1)
    weight = np.ones(x.shape[-1], x.dtype) if a.weight is None else a.weight
    counts = np.asarray(kept(a))
    return x, weight, counts, (a.target[..., None] == np.arange(x.shape[-1])) & counts[..., None]


def _picked(values: Any, hot: Any) -> Any:
    return np.where(hot, values, 0).sum(-1)


def _weight_sum(weight: Any, hot: Any) -> Any:
    return _picked(weight, hot).sum()


def _reduced(
    loss: Any, weight: Any, hot: Any, a: Any, divisor: Step = _weight_sum, total: Step = summed
) -> Any:
    if a.reduction == "none":
        return loss
    return total(loss, a) / (divisor(weight, hot) if a.reduction == "mean" else 1)


def _nll(a: Any, kept: Step = _kept, pick: Step = _picked, **steps: Step) -> Any:
    x, weight, _, hot = _classes_last(a, kept)
    return _reduced(-pick(weight * x, hot), weight, hot, a, **steps)


def _spread(weight: Any) -> Any:
    return weight / len(weight)


def _entropy(
    a: Any, log_softmax: Step = _log_softmax, spread: Step = _spread, **steps: Step
) -> Any:
    x, weight, counts, hot = _classes_last(a, _kept)
    logs, smoothing = log_softmax(x, -1), a.label_smoothing
    loss = -(1 - smoothing) * _picked(weight * logs, hot)
    if smoothing:
        loss = loss - smoothing * np.where(counts, (spread(weight) * logs).sum(-1), 0)
    return _reduced(loss, weight, hot, a, **steps)


def _row_sums(q: Any) -> Any:
    return q.sum(-1, keepdims=True)


def _entropy_grad(
    a: Any, kept: Step = _kept, mass: Step = _row_sums, divisor: Step = _weight_sum
) -> Any:
    x, weight, counts, hot = _classes_last(a, kept)
    q = (1 - a.label_smoothing) * weight * hot + a.label_smoothing * _spread(weight)
    g = a.grad_output / (divisor(weight, hot) if a.reduction == "mean" else 1)
    slope = g[..., None] * (np.exp(_log_softmax(x, -1)) * mass(q) - q)
    return np.moveaxis(np.where(counts[..., None], slope, 0), -1, min(x.ndim - 1, 1))


def _fused(
    a: Any, log_softmax: Step = _log_softmax, product: Step = times, rows: Step = len
) -> Any:
    logs = log_softmax(a.logits, a.axis)
    loss = -product(a.labels, logs).sum(a.axis, keepdims=True)
    count = np.float64(rows(a.logits) if a.reduction == "mean" else 1)
    backprop = (np.exp(logs) - a.labels) * a.scale / count
    return loss if a.reduction == "none" else loss.sum() / count, backprop


def _logs_with(**steps: Step) -> Step:
    return lambda x, axis: _log_softmax(x, axis, **steps)


NLL = Base("nll_loss", _nll)
ENTROPY = Base("cross_entropy", _entropy)
GRAD = Base("cross_entropy_grad", _entropy_grad)
FUSED = Base("softmax_cross_entropy", _fused)

KERNELS = (
    NLL.step("mean divides by the count of targets", FORMULA, divisor=lambda w, hot: hot.sum()),
    NLL.step("picks by multiplying", BOUNDARY, pick=lambda values, hot: (values * hot).sum(-1)),
    NLL.step("ignores negative targets alone", ATTRIBUTE, kept=lambda a: a.target >= 0),
    NLL.step(
        "ignores every target up to ignore_index",
        ATTRIBUTE,
        kept=lambda a: a.target > a.ignore_index,
    ),
    NLL.step("16-bit accumulator", PRECISION, total=summed_in_storage),
    NLL.reads("targets are int16", LENGTH, target=through(np.int16)),
    NLL.assumes_contiguous("target"),
    ENTROPY.step(
        "does not subtract the maximum", RANGE, log_softmax=_logs_with(shift=lambda x, axis: 0)
    ),
    ENTROPY.step(
        "the maximum starts from 0",
        RANGE,
        log_softmax=_logs_with(shift=lambda x, axis: np.maximum(_largest(x, axis), 0)),
    ),
    ENTROPY.step(
        "one maximum for the batch",
        RANGE,
        log_softmax=_logs_with(shift=lambda x, axis: x.max(initial=-np.inf)),
    ),
    ENTROPY.step(
        "the maximum of the first 128 classes",
        LENGTH,
        log_softmax=_logs_with(shift=lambda x, axis: _largest(x[..., :128], axis)),
    ),
    ENTROPY.step(
        "sums 8,192 classes at most", LENGTH, log_softmax=_logs_with(seen=lambda e: e[..., :8192])
    ),
    ENTROPY.step(
        "log of the softmax",
        RANGE,
        log_softmax=lambda x, axis: np.log(np.exp(_log_softmax(x, axis))),
    ),
    ENTROPY.step("smooths over C - 1", FORMULA, spread=lambda w: w / max(len(w) - 1, 1)),
    ENTROPY.step("smooths without weights", FORMULA, spread=lambda w: _spread(np.ones_like(w))),
    ENTROPY.step(
        "1e-12 in the mean's divisor", RANGE, divisor=lambda w, hot: _weight_sum(w, hot) + 1e-12
    ),
    ENTROPY.reads("takes ignore_index 0 for none", ATTRIBUTE, ignore_index=lambda i: i or -100),
    ENTROPY.reads("any smoothing is 0.1", ATTRIBUTE, label_smoothing=lambda e: e and 0.1),
    GRAD.step("takes the targets' mass for 1", FORMULA, mass=lambda q: 1),
    GRAD.step(
        "mean counts ignored targets",
        FORMULA,
        divisor=lambda w, hot: _weight_sum(w, hot) + (~hot.any(-1)).sum(),
    ),
    GRAD.reads("ignores smoothing", ATTRIBUTE, label_smoothing=0.0),
    GRAD.reads(
        "unreduced, ignores ignore_index",
        ATTRIBUTE,
        lambda a: a.reduction == "none",
        ignore_index=-100,
    ),
    GRAD.writes_over("input"),
    FUSED.reads("ignores axis", ATTRIBUTE, axis=-1),
    FUSED.reads("any negative axis is the last", ATTRIBUTE, axis=lambda axis: max(axis, -1)),
    FUSED.reads("scale is float16", PRECISION, scale=lambda scale: float(half(scale))),
    FUSED.step("mean over every position", FORMULA, rows=lambda x: np.prod(x.shape[:-1])),
    FUSED.step(
        "1e-20 inside the log", RANGE, product=lambda t, logs: t * np.logaddexp(logs, -46.05)
    ),
    FUSED.then("scales the loss too", FORMULA, lambda y, a: (y * a.scale).astype(y.dtype)),
)
