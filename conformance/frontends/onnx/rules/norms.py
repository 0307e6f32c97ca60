"""The softmax family and the norms."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call, same_as
from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.definition import Output
from reference.numerics.named import picked, read, wide
from reference.shared.norms import by_batch, by_layer, moved_towards
from reference.uncatalogued.images import local_response_norm
from reference.uncatalogued.reductions import hardmax


def _over_classes(op: Definition) -> Rule:
    """Below opset 13, its axis and all later ones are one."""

    def rule(node: Node) -> Output | OpCall:
        x, axis = node[0], node.attrs["axis"]
        if node.opset >= 13 or axis in (-1, len(x.shape) - 1):
            return call(op, x, dim=axis)
        rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
        return node.step(op, rows, dim=1).reshape(*x.shape)

    return rule


def _lp_normalization(node: Node) -> Output | OpCall:
    """A vector of zeros stays as it is."""
    found = call(reference.normalize, node[0], p=node.attrs["p"], dim=node.attrs["axis"], eps=0)
    has_length = np.any(node[0].value != 0, node.attrs["axis"], keepdims=True)
    return found if has_length.all() else picked(has_length, node.evaluated(found), node[0])


def _layer_normalization(node: Node) -> tuple[Output, ...] | Tracked | OpCall:
    """Its further outputs are the mean and the inverse deviation."""
    found = _scaled(node, reference.layer_norm)
    if node.outputs == 1:
        return found
    x, inner = node[0], node[0].shape[node.attrs["axis"] :]
    _, *statistics = by_layer(_stash(node), x, None, None, inner, node.attrs["epsilon"])
    shape = (*x.shape[: -len(inner)], *[1] * len(inner))
    return node.evaluated(found), *(each.reshape(*shape) for each in statistics)


def _scaled(node: Node, op: Definition) -> Tracked | OpCall:
    """ONNX's scale and bias may broadcast in any way."""
    x, *parameters = node.inputs
    inner = x.shape[node.attrs["axis"] :]
    attrs = {"normalized_shape": inner, "eps": node.attrs["epsilon"]}
    is_alike = all(each is None or (each.shape, each.p) == (inner, x.p) for each in parameters)
    if is_alike and not _stashes_less(node):
        return call(op, x, *parameters, **attrs)
    return _in_two_stages(op, node, attrs, node[1], node[2])


def _stash(node: Node) -> Precision:
    """That of a norm's first stage. It is float32 by default, in a float64 norm too."""
    stated = node.precision("stash_type")
    return replace(stated, inner=stated.storage) if stated else wide(node.p)


def _stashes_less(node: Node) -> bool:
    return _stash(node).storage.digits < wide(node.p).storage.digits


def _in_two_stages(
    op: Definition, node: Node, attrs: dict[str, Any], scale: Tracked, bias: Tracked | None
) -> Tracked:
    """The result has the scale's type."""
    p = _stash(node) if _stashes_less(node) else node.p
    standard = read(node.p, "input", op.formula(p, read(p, "input", node[0]), **attrs))
    found: Tracked = reference.mul.formula(scale.p, standard, scale)
    return found if bias is None else reference.add.formula(scale.p, found, bias)


def _group_normalization(node: Node) -> Tracked | OpCall:
    """Below opset 21, the scale and the bias are for each group."""
    x, groups = node[0], node.attrs["num_groups"]
    repeats = x.shape[1] // groups if node.opset < 21 else 1
    weight, bias = (each.moved(lambda array: np.repeat(array, repeats)) for each in node.inputs[1:])
    attrs = {"num_groups": groups, "eps": node.attrs["epsilon"]}
    if not _stashes_less(node):
        return call(reference.group_norm, x, weight, bias, **attrs)
    weight, bias = (each.reshape(-1, *[1] * (len(x.shape) - 2)) for each in (weight, bias))
    return _in_two_stages(reference.group_norm, node, attrs, weight, bias)


def _instance_normalization(node: Node) -> OpCall:
    """Unlike PyTorch, it takes a channel of one pixel."""
    (x, weight, bias), eps = node.inputs, node.attrs["epsilon"]
    if math.prod(x.shape[2:]) > 1:
        return call(reference.instance_norm, x, None, None, weight, bias, eps=eps)
    return call(reference.group_norm, x, weight, bias, num_groups=x.shape[1], eps=eps)


def _batch_in_training(node: Node) -> tuple[Tracked, ...]:
    """Unlike PyTorch's, its running variance is the biased one, and its momentum the old value's share."""
    x, weight, bias, *running = node.inputs
    count = math.prod(x.shape[:1] + x.shape[2:])
    domain.require(count, "its batch is empty")
    found, (mean, unbiased) = by_batch(node.p, x, weight, bias, node.attrs["epsilon"])
    new = mean, reference.mul.formula(unbiased.p, unbiased, max(count - 1, 1) / count)
    for each in running:
        domain.has_shape("a running statistic", each, x.shape[1:2])
    return found.result.reshape(*x.shape), *(
        moved_towards(read(old.p, "statistic", own.reshape(-1)), old, node.attrs["momentum"])
        for old, own in zip(running, new, strict=True)
    )


def _batch_normalization(node: Node) -> tuple[Tracked, ...] | OpCall:
    if node.attrs.get("training_mode"):
        return _batch_in_training(node)
    domain.require(node.outputs == 1, "below opset 14, ONNX does not define its further outputs")
    x, weight, bias, mean, variance = node.inputs
    return call(reference.batch_norm, x, mean, variance, weight, bias, eps=node.attrs["epsilon"])


RULES: dict[str, Rule] = {
    "Softmax": _over_classes(reference.softmax),
    "LogSoftmax": _over_classes(reference.log_softmax),
    "Hardmax": _over_classes(hardmax),
    "LRN": same_as(local_response_norm),
    "LpNormalization": _lp_normalization,
    "LayerNormalization": _layer_normalization,
    "RMSNormalization": lambda node: _scaled(node, reference.rms_norm),
    "GroupNormalization": _group_normalization,
    "InstanceNormalization": _instance_normalization,
    "BatchNormalization": _batch_normalization,
}
