from typing import Any

import numpy as np

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import axes_of, default_axis
from conformance.ops.forms.onnx_builder import Value


def softmax(input: Value, dim: int | None) -> Value:
    return _over_classes("Softmax", input, dim)


def log_softmax(input: Value, dim: int | None) -> Value:
    return _over_classes("LogSoftmax", input, dim)


def _over_classes(kind: str, input: Value, dim: int | None) -> Value:
    rank = len(input.axes)
    axis = default_axis(dim, rank)
    if not rank or (input.graph.opset < 13 and axis % rank != rank - 1):
        raise Declined(
            f"ONNX's {kind} needs an axis, and below opset 13 takes all later ones with it"
        )
    return input.graph.node(kind, input, axis=input.axis(axis))


def logsumexp(input: Value, dim: Any, keepdim: bool) -> Value:
    return input.graph.reduce("ReduceLogSumExp", input, axes_of(dim), keepdim)


def normalize(input: Value, p: float, dim: Any, eps: float) -> Value:
    if p not in (1, 2) or eps or not isinstance(dim, int):
        raise Declined("ONNX's LpNormalization has one axis, no eps, and only p = 1 and 2")
    return input.graph.node("LpNormalization", input, p=int(p), axis=dim)


def layer_norm(
    input: Value, weight: Value | None, bias: Value | None, normalized_shape: Any, eps: float
) -> Value:
    scale = weight or _filled(input, normalized_shape, 1)
    return input.graph.node(
        "LayerNormalization", input, scale, bias, axis=-np.size(normalized_shape), epsilon=eps
    )


def rms_norm(input: Value, weight: Value | None, normalized_shape: Any, eps: float | None) -> Value:
    scale, double = weight or _filled(input, normalized_shape, 1), input.dtype == "float64"
    epsilon = 2.0 ** (-52 if double else -23) if eps is None else eps
    return input.graph.node(
        "RMSNormalization",
        input,
        scale,
        axis=-np.size(normalized_shape),
        epsilon=epsilon,
        stash_type=11 if double else 1,
    )


def group_norm(
    input: Value, weight: Value | None, bias: Value | None, num_groups: int, eps: float
) -> Value:
    if input.graph.opset < 21:
        raise Declined("ONNX's GroupNormalization has a weight for each channel only from opset 21")
    stash = 11 if input.dtype == "float64" else 1
    return input.graph.node(
        "GroupNormalization",
        input,
        *_affine(input, weight, bias),
        num_groups=num_groups,
        epsilon=eps,
        stash_type=stash,
    )


def instance_norm(
    input: Value,
    weight: Value | None,
    bias: Value | None,
    use_input_stats: bool,
    eps: float,
    **running: Any,
) -> Value:
    if not use_input_stats:
        raise Declined("ONNX's InstanceNormalization has no running statistics")
    return input.graph.node(
        "InstanceNormalization", input, *_affine(input, weight, bias), epsilon=eps
    )


def batch_norm(
    input: Value,
    running_mean: Value,
    running_var: Value,
    weight: Value | None,
    bias: Value | None,
    eps: float,
) -> Value:
    return input.graph.node(
        "BatchNormalization",
        input,
        *_affine(input, weight, bias),
        running_mean,
        running_var,
        epsilon=eps,
    )


def _affine(input: Value, weight: Value | None, bias: Value | None) -> tuple[Value, Value]:
    return weight or _filled(input, input.axes[1], 1), bias or _filled(input, input.axes[1], 0)


def _filled(like: Value, shape: Any, value: float) -> Value:
    return like.graph.constant(np.full(shape, value), like.dtype)
