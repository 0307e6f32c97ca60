"""Losses that compare an input with a target of its shape, and their gradients."""

from collections.abc import Callable
from functools import partial
from typing import Any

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
    divisor,
    kernels,
)
from benchmarks.honest.unary import logistic, logistic_by_branches
from reference.numerics import Array

Terms = Callable[[Array, Array, Any], Array]


def _factored(t: Array, log_t: Array, log_x: Array) -> Array:
    return t * (log_t - log_x)


def _expanded(t: Array, log_t: Array, log_x: Array) -> Array:
    return t * log_t - t * log_x


def _kl_div(terms: Terms) -> Formula:
    def formula(
        arithmetic: Arithmetic, input: Array, target: Array, reduction: str, log_target: bool
    ) -> Array:
        t, log_t = (np.exp(target), target) if log_target else (target, np.log(target))
        found = np.where(log_t == -np.inf, 0, terms(t, log_t, input))
        return arithmetic.reduced(found, reduction)

    return formula


def _kl_div_probs(terms: Terms) -> Formula:
    def formula(arithmetic: Arithmetic, input: Array, target: Array, reduction: str) -> Array:
        found = np.where(target == 0, 0, terms(target, np.log(target), np.log(input)))
        if reduction != "batchmean":
            return arithmetic.reduced(found, reduction)
        width = divisor(found.shape[1:], "mean")
        return arithmetic.mean(found.reshape(*found.shape[:1], width), width, -1)

    return formula


def _chained(
    arithmetic: Arithmetic, grad_output: Array, slope: Array, reduction: str, weight: Any = 1
) -> Array:
    count = divisor(np.shape(slope), reduction)
    if arithmetic.divides_first:
        return grad_output * (1 / max(count, 1)) * weight * slope
    return at_least(32, slope * weight * grad_output) / count


def _kl_div_grad(
    arithmetic: Arithmetic,
    grad_output: Array,
    input: Array,
    target: Array,
    reduction: str,
    log_target: bool,
) -> Array:
    slope = np.broadcast_to(-(np.exp(target) if log_target else target), input.shape)
    return _chained(arithmetic, grad_output, slope, reduction)


def _kl_div_probs_grad(_: Arithmetic, grad_output: Array, input: Array, target: Array) -> Array:
    return -grad_output * target / input


def _kl_div_probs_grad_masked(
    _: Arithmetic, grad_output: Array, input: Array, target: Array
) -> Array:
    return np.where(target == 0, 0, -(target * (1 / input)) * grad_output)


def _two_softplus(x: Array, t: Array, q: Any) -> Array:
    return q * t * np.logaddexp(0, -x) + (1 - t) * np.logaddexp(0, x)


def _one_softplus(x: Array, t: Array, q: Any) -> Array:
    return (1 - t) * x + (1 + (q - 1) * t) * (np.log1p(np.exp(-np.abs(x))) + np.maximum(-x, 0))


def _symmetric(x: Array, t: Array, q: Any) -> Array:
    tail = np.log1p(np.exp(-np.abs(x)))
    return np.maximum(x, 0) - x * t + tail + (q - 1) * t * (tail + np.maximum(-x, 0))


def _bce(terms: Terms) -> Formula:
    def formula(
        arithmetic: Arithmetic,
        input: Array,
        target: Array,
        weight: Array | None,
        pos_weight: Array | None,
        reduction: str,
    ) -> Array:
        found = terms(input, target, _or_one(pos_weight)) * _or_one(weight)
        return arithmetic.reduced(found, reduction)

    return formula


def _one_sigmoid(x: Array, t: Array, q: Any) -> Array:
    return (q * t + 1 - t) * logistic(x) - q * t


def _two_sigmoids(x: Array, t: Array, q: Any) -> Array:
    return (1 - t) * logistic_by_branches(x) - q * t * logistic_by_branches(-x)


def _complement(x: Array, t: Array, q: Any) -> Array:
    return (1 - t) * logistic(x) - q * t * (1 - logistic(x))


def _mirrored_sigmoid(x: Array, t: Array, q: Any) -> Array:
    return (1 - t) - (1 + (q - 1) * t) * logistic_by_branches(-x)


def _bce_grad(slope: Terms) -> Formula:
    def formula(
        arithmetic: Arithmetic,
        grad_output: Array,
        input: Array,
        target: Array,
        weight: Array | None,
        pos_weight: Array | None,
        reduction: str,
    ) -> Array:
        found = slope(input, target, _or_one(pos_weight))
        return _chained(arithmetic, grad_output, found, reduction, _or_one(weight))

    return formula


def _or_one(weight: Array | None) -> Any:
    return 1 if weight is None else weight


def _l1(
    arithmetic: Arithmetic, input: Array, target: Array, weight: Array | None, reduction: str
) -> Array:
    if weight is None:
        return arithmetic.reduced(np.abs(input - target), reduction)
    terms = np.abs(input - target) * weight
    if reduction != "mean":
        return arithmetic.reduced(terms, reduction)
    return arithmetic.reduced(terms, "sum") / arithmetic.reduced(weight, "sum")


def _l1_grad(
    _: Arithmetic, grad_output: Array, input: Array, target: Array, tie: str, select: bool = False
) -> Array:
    if select:
        at_tie = grad_output if tie == "positive" else 0
        return np.where(input > target, grad_output, np.where(input < target, -grad_output, at_tie))
    return grad_output * np.where(input == target, tie == "positive", np.sign(input - target))


KERNELS = (
    *kernels(
        "kl_div",
        plain=(_kl_div(_factored), WIDE, PLAIN, NATIVE, FLUSHED),
        expanded=(_kl_div(_expanded), SEQUENTIAL, DIVIDE_FIRST),
    ),
    *kernels(
        "kl_div_probs",
        plain=(_kl_div_probs(_factored), WIDE, PLAIN, NATIVE, FLUSHED),
        expanded=(_kl_div_probs(_expanded), BACKWARDS, KAHAN),
    ),
    *kernels("kl_div_grad", plain=(_kl_div_grad, WIDE, PLAIN, NATIVE, FLUSHED, DIVIDE_FIRST)),
    *kernels(
        "kl_div_probs_grad",
        plain=(_kl_div_probs_grad, WIDE, PLAIN, NATIVE),
        reciprocal=(_kl_div_probs_grad_masked, FLUSHED),
    ),
    *kernels(
        "bce_with_logits",
        plain=(_bce(_two_softplus), WIDE, PLAIN, DIVIDE_FIRST),
        one_softplus=(_bce(_one_softplus), SEQUENTIAL, NATIVE),
        symmetric=(_bce(_symmetric), FLUSHED, KAHAN),
    ),
    *kernels(
        "bce_with_logits_grad",
        plain=(_bce_grad(_one_sigmoid), WIDE, PLAIN),
        two_sigmoids=(_bce_grad(_two_sigmoids), NATIVE, FLUSHED),
        complement=(_bce_grad(_complement), PLAIN),
        mirrored=(_bce_grad(_mirrored_sigmoid), DIVIDE_FIRST),
    ),
    *kernels("l1_loss", plain=(_l1, WIDE, PLAIN, NATIVE, FLUSHED, LANES, DIVIDE_FIRST)),
    *kernels(
        "l1_loss_grad",
        plain=(_l1_grad, WIDE, NATIVE, FLUSHED),
        select=(partial(_l1_grad, select=True), PLAIN),
    ),
)
