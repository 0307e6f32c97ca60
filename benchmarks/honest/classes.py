"""Losses over classes, on four ways to take a softmax."""

from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.honest.arithmetic import (
    BACKWARDS,
    DIVIDE_FIRST,
    FLUSHED,
    KAHAN,
    LANES,
    NATIVE,
    PLAIN,
    SEQUENTIAL,
    WIDE,
    Arithmetic,
    Formula,
    at_least,
    kernels,
)
from benchmarks.kernel import Kernel
from reference.numerics import Array

# Gives the softmax of the last axis, and its logarithm.
Softmax = Callable[[Arithmetic, Array], tuple[Array, Array]]

_ONLINE_BLOCKS = 12


def _shifted(arithmetic: Arithmetic, x: Array) -> tuple[Array, Array]:
    shifted = x - x.max(axis=-1, keepdims=True)
    powers = np.exp(shifted)
    total = arithmetic.sum(powers, -1, keepdims=True)
    return powers / total, shifted - np.log(total)


def _exp_of_log(arithmetic: Arithmetic, x: Array) -> tuple[Array, Array]:
    log_p = _shifted(arithmetic, x)[1]
    return np.exp(log_p), log_p


def _log_sum_exp(arithmetic: Arithmetic, x: Array) -> tuple[Array, Array]:
    top = x.max(axis=-1, keepdims=True)
    log_p = x - (top + np.log(arithmetic.sum(np.exp(x - top), -1, keepdims=True)))
    return np.exp(log_p), log_p


def _online(arithmetic: Arithmetic, x: Array) -> tuple[Array, Array]:
    """One pass, which rescales the sum so far whenever a block holds a new maximum."""
    top = np.full((*x.shape[:-1], 1), np.finfo(x.dtype).min)
    total = np.zeros_like(top)
    for block in np.array_split(x, min(x.shape[-1], _ONLINE_BLOCKS), axis=-1):
        old, top = top, np.maximum(top, block.max(axis=-1, keepdims=True))
        total = total * np.exp(old - top) + arithmetic.sum(np.exp(block - top), -1, keepdims=True)
    return np.exp(x - top) * (1 / total), x - top - np.log(total)


def _softmax_cross_entropy(softmax: Softmax) -> Formula:
    def formula(
        arithmetic: Arithmetic,
        logits: Array,
        labels: Array,
        axis: int,
        reduction: str,
        scale: float,
    ) -> tuple[Array, Array]:
        both = softmax(arithmetic, np.moveaxis(logits, axis, -1))
        p, log_p = (np.moveaxis(part, -1, axis) for part in both)
        loss = -arithmetic.sum(np.where(labels == 0, 0, labels * log_p), axis, keepdims=True)
        count = len(logits) if reduction == "mean" else 1
        backprop = (p - labels) * scale / count
        return (loss if reduction == "none" else arithmetic.mean(loss, count)), backprop

    return formula


class _Targets:
    """The inputs of a loss over class indices, with the classes of `x` on its last axis."""

    def __init__(self, input: Array, target: Array, weight: Array | None, ignore_index: int):
        self.axis = min(input.ndim - 1, 1)
        self.x = np.moveaxis(input, self.axis, -1)
        self.classes = self.x.shape[-1]
        self.kept = target != ignore_index
        self.index = np.where(self.kept, target, 0)
        self.weight = np.ones(self.classes, input.dtype) if weight is None else weight
        self.own_weight = np.where(self.kept, self.weight[self.index], 0)

    def loss(self, log_p: Array) -> Array:
        return -self.own_weight * np.take_along_axis(log_p, self.index[..., None], -1)[..., 0]

    def divisor(self, arithmetic: Arithmetic, reduction: str) -> Array | int:
        return arithmetic.sum(self.own_weight) if reduction == "mean" else 1

    def reduced(self, arithmetic: Arithmetic, terms: Array, reduction: str) -> Array:
        terms = np.where(self.kept, terms, 0)
        if reduction == "none":
            return terms
        return arithmetic.mean(terms, self.divisor(arithmetic, reduction))


def _soft_targets(
    input: Array, target: Array, weight: Array | None, smoothing: float
) -> tuple[int, Array, Array]:
    """The classes' axis, and with that axis last, the logits and their weighted probabilities."""
    axis = min(input.ndim - 1, 1)
    x, t = np.moveaxis(input, axis, -1), np.moveaxis(target, axis, -1)
    q = (1 - smoothing) * t + smoothing / x.shape[-1] if smoothing else t
    return axis, x, q if weight is None else q * weight


def _nll_loss(
    arithmetic: Arithmetic,
    input: Array,
    target: Array,
    weight: Array | None,
    reduction: str,
    ignore_index: int,
) -> Array:
    targets = _Targets(input, target, weight, ignore_index)
    return targets.reduced(arithmetic, targets.loss(targets.x), reduction)


def _cross_entropy(
    softmax: Softmax,
    arithmetic: Arithmetic,
    input: Array,
    target: Array,
    weight: Array | None,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> Array:
    if target.shape == input.shape:
        _, x, q = _soft_targets(input, target, weight, label_smoothing)
        terms = -arithmetic.sum(q * softmax(arithmetic, x)[1], -1)
        return arithmetic.reduced(terms, reduction)
    targets = _Targets(input, target, weight, ignore_index)
    log_p = softmax(arithmetic, targets.x)[1]
    terms = targets.loss(log_p)
    if label_smoothing:
        smooth = -arithmetic.mean(log_p * targets.weight, targets.classes, -1)
        terms = (1 - label_smoothing) * terms + label_smoothing * smooth
    return targets.reduced(arithmetic, terms, reduction)


def _cross_entropy_grad(
    softmax: Softmax,
    arithmetic: Arithmetic,
    grad_output: Array,
    input: Array,
    target: Array,
    weight: Array | None,
    reduction: str,
    ignore_index: int,
    label_smoothing: float,
) -> Array:
    if target.shape == input.shape:
        axis, x, q = _soft_targets(input, target, weight, label_smoothing)
        slope = softmax(arithmetic, x)[0] * arithmetic.sum(q, -1, keepdims=True) - q
        count = max(q[..., 0].size, 1) if reduction == "mean" else 1
        return np.moveaxis(slope * (at_least(32, grad_output[..., None]) / count), -1, axis)
    targets = _Targets(input, target, weight, ignore_index)
    p = softmax(arithmetic, targets.x)[0]
    hot = (np.arange(targets.classes) == targets.index[..., None]).astype(p.dtype)
    q = targets.weight * ((1 - label_smoothing) * hot + label_smoothing / targets.classes)
    slope = p * arithmetic.sum(q, -1, keepdims=True) - q
    g, divisor = grad_output[..., None], targets.divisor(arithmetic, reduction)
    found = slope * (g / divisor) if arithmetic.divides_first else slope * g / divisor
    return np.moveaxis(np.where(targets.kept[..., None], found, 0), -1, targets.axis)


def _on_each_softmax(op: str, formula: Callable[[Softmax], Formula]) -> list[Kernel]:
    return kernels(
        op,
        plain=(formula(_shifted), WIDE, PLAIN, NATIVE, FLUSHED),
        exp_of_log=(formula(_exp_of_log), DIVIDE_FIRST),
        log_sum_exp=(formula(_log_sum_exp), BACKWARDS),
        online=(formula(_online), SEQUENTIAL),
    )


KERNELS = (
    *_on_each_softmax("softmax_cross_entropy", _softmax_cross_entropy),
    *_on_each_softmax("cross_entropy", lambda softmax: partial(_cross_entropy, softmax)),
    *_on_each_softmax("cross_entropy_grad", lambda softmax: partial(_cross_entropy_grad, softmax)),
    *kernels(
        "nll_loss", plain=(_nll_loss, WIDE, PLAIN, NATIVE, FLUSHED, LANES, KAHAN, DIVIDE_FIRST)
    ),
)
