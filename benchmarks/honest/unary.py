"""Activations, their gradients, and the ops that only read a shape."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.honest.arithmetic import FLUSHED, NATIVE, PLAIN, ROUNDED, WIDE, Arithmetic, kernels
from reference.numerics import Array


def logistic(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def logistic_by_branches(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    share = 1 / (1 + small)
    return np.where(x < 0, small * share, share)


def _logistic_by_softplus(x: Array) -> Array:
    return np.exp(-np.logaddexp(0, -x))


def _exp_by_exp2(x: Array) -> Array:
    return np.exp2(x * math.log2(math.e))


def _of(function: Callable[[Array], Array]) -> Callable[..., Array]:
    return lambda _, input: function(input)


def _exp_grad(
    _: Arithmetic, grad_output: Array, input: Array, exp: Callable[[Array], Array] = np.exp
) -> Array:
    return grad_output * exp(input)


def _relu_grad(_: Arithmetic, grad_output: Array, input: Array) -> Array:
    return np.where(input > 0, grad_output, 0)


def _relu_grad_by_mask(_: Arithmetic, grad_output: Array, input: Array) -> Array:
    return grad_output * (input > 0)


def _slopes(weight: Array, rank: int) -> Array:
    return weight.reshape(() if weight.size == 1 else (weight.size, *[1] * (rank - 2)))


def _prelu(_: Arithmetic, input: Array, weight: Array) -> Array:
    return np.where(input >= 0, input, _slopes(weight, input.ndim) * input)


def _prelu_from_zero(_: Arithmetic, input: Array, weight: Array) -> Array:
    return np.where(input > 0, input, _slopes(weight, input.ndim) * input)


def _prelu_by_parts(_: Arithmetic, input: Array, weight: Array) -> Array:
    return np.maximum(input, 0) + _slopes(weight, input.ndim) * np.minimum(input, 0)


def _quantized_sigmoid(
    arithmetic: Arithmetic,
    input: Array,
    scale: float,
    zero_point: int,
    output_scale: float,
    output_zero_point: int,
    by_table: bool = False,
) -> Array:
    ends = np.iinfo(input.dtype)
    codes = np.arange(ends.min, ends.max + 1) if by_table else input
    x = (codes.astype(f"float{arithmetic.bits}") - zero_point) * scale
    steps = logistic_by_branches(x) * (1 / output_scale) if by_table else logistic(x) / output_scale
    found = np.clip(np.rint(steps) + output_zero_point, ends.min, ends.max).astype(input.dtype)
    return found[input.astype(np.int64) - ends.min] if by_table else found


KERNELS = (
    *kernels(
        "sigmoid",
        plain=(_of(logistic), WIDE, PLAIN, NATIVE),
        branches=(_of(logistic_by_branches), FLUSHED, NATIVE),
        softplus=(_of(_logistic_by_softplus), PLAIN),
    ),
    *kernels("exp", plain=(_of(np.exp), WIDE, NATIVE, FLUSHED), exp2=(_of(_exp_by_exp2), PLAIN)),
    *kernels(
        "exp_grad",
        plain=(_exp_grad, WIDE, PLAIN, NATIVE, FLUSHED),
        exp2=(partial(_exp_grad, exp=_exp_by_exp2), PLAIN),
    ),
    *kernels("neg", plain=(_of(np.negative), WIDE, FLUSHED), minus=(_of(lambda x: 0 - x), NATIVE)),
    *kernels(
        "relu",
        plain=(_of(lambda x: np.maximum(x, 0)), WIDE, FLUSHED),
        select=(_of(lambda x: np.where(x < 0, 0, x)), NATIVE),
    ),
    *kernels("relu_grad", plain=(_relu_grad, WIDE, FLUSHED), mask=(_relu_grad_by_mask, NATIVE)),
    *kernels(
        "prelu",
        plain=(_prelu, WIDE, FLUSHED),
        strict=(_prelu_from_zero, PLAIN),
        parts=(_prelu_by_parts, NATIVE),
    ),
    *kernels(
        "ones_like",
        plain=(_of(np.ones_like), NATIVE),
        broadcast=(_of(lambda x: np.broadcast_to(1.0, x.shape)), WIDE),
    ),
    *kernels(
        "size",
        plain=(lambda _, input, dim: np.int64(input.shape[dim]), NATIVE),
        gather=(lambda _, input, dim: np.array(input.shape, np.int64).take(dim), NATIVE),
    ),
    *kernels(
        "quantized_sigmoid",
        plain=(_quantized_sigmoid, WIDE, PLAIN),
        table=(partial(_quantized_sigmoid, by_table=True), WIDE, ROUNDED),
    ),
)
