"""The norms that take a skip connection, leave out the mean, or have their channels last."""

from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule, call
from conformance.frontends.onnx.rules import norms
from conformance.frontends.onnx.rules.microsoft.schemas import biased, schema
from reference.numerics import Tracked, domain, read
from reference.numerics.definition import REQUIRED
from reference.numerics.named import unspecified, wide
from reference.shared.norms import by_layer, inverse_root_mean_square, last_axes

EPSILON = float(np.float32(1e-12))
_GROUPS = {
    "groups": REQUIRED,
    "activation": REQUIRED,
    "channels_last": 1,
    "epsilon": float(np.float32(1e-5)),
}


def _with_skip(node: Node, bias: Tracked | None) -> Tracked:
    x, skip = node[0], node[1]
    domain.has_rank("input", x, 2, 3)
    domain.broadcast("skip", skip.value, x.shape)
    domain.has_shape("gamma", node[2], x.shape[-1:])
    return biased(node, node.step(reference.add, x, skip), bias)


def _saved(node: Node, statistic: Tracked, x: Tracked, axes: int = 1) -> Tracked:
    """A statistic as an output, which keeps the axes that it is taken over."""
    p = node.precision("stash_type") or node.p.for_dtype("float32")
    return read(p, "statistic", statistic).reshape(*x.shape[:-axes], *[1] * axes)


def _inverse_deviation(node: Node, x: Tracked, axes: int = 1) -> Tracked:
    rows, _ = last_axes(read(wide(node.p), "input", x), x.shape[-axes:])
    return _saved(node, inverse_root_mean_square(rows, node.attrs["epsilon"]), x, axes)


@schema("input skip gamma beta? bias?", epsilon=EPSILON)
def _skip_layer_norm(node: Node) -> Any:
    """Its further outputs are the mean, the inverse deviation, and the sum that it normalises."""
    x, eps = _with_skip(node, node[4]), node.attrs["epsilon"]
    if node.outputs == 1:
        return call(
            reference.layer_norm, x, node[2], node[3], normalized_shape=x.shape[-1:], eps=eps
        )
    found, *statistics = by_layer(node.p, x, node[2], node[3], x.shape[-1:], eps)
    return found, *(_saved(node, each, x) for each in statistics), x


@schema("input skip gamma bias?", epsilon=EPSILON)
def _skip_rms_norm(node: Node) -> Any:
    """It has the same outputs, though it takes no mean."""
    x, eps = _with_skip(node, node[3]), node.attrs["epsilon"]
    found = call(reference.rms_norm, x, node[2], normalized_shape=x.shape[-1:], eps=eps)
    if node.outputs == 1:
        return found
    scale = _inverse_deviation(node, x)
    mean = unspecified(Tracked.exact(scale.p, np.zeros(scale.shape)), True)
    return node.evaluated(found), mean, scale, x


@schema("X scale", axis=REQUIRED, epsilon=REQUIRED, stash_type=REQUIRED)
def _rms_norm(node: Node) -> Any:
    """ONNX's RMSNormalization, with the inverse deviation as a further output."""
    rank = len(node[0].shape)
    axes = rank - domain.axis("axis", node.attrs["axis"], rank)
    found = norms.RULES["RMSNormalization"](replace(node, outputs=1))
    if node.outputs == 1:
        return found
    return node.evaluated(found), _inverse_deviation(node, node[0], axes)


def _by_groups(node: Node, x: Tracked) -> Tracked:
    domain.has_rank("X", x, 4)
    channels = -1 if domain.flag("channels_last", node.attrs["channels_last"]) else 1
    attrs = {"num_groups": node.attrs["groups"], "eps": node.attrs["epsilon"]}
    x = x.moved(lambda array: np.moveaxis(array, channels, 1))
    found: Tracked = node.step(reference.group_norm, x, node[1], node[2], **attrs)
    if domain.flag("activation", node.attrs["activation"]):
        found = node.step(reference.silu, found)
    return found.moved(lambda array: np.moveaxis(array, 1, channels))


@schema("X gamma beta", **_GROUPS)
def _group_norm(node: Node) -> Tracked:
    return _by_groups(node, node[0])


@schema("X gamma beta skip bias?", **_GROUPS)
def _skip_group_norm(node: Node) -> tuple[Tracked, Tracked]:
    """Its further output is the sum that it normalises."""
    domain.require(
        node.attrs["channels_last"], "its schema has no skip for channels that come first"
    )
    skip = node[3][:, None, None] if len(node[3].shape) == 2 else node[3]
    domain.broadcast("skip", skip.value, node[0].shape)
    x = biased(node, node.step(reference.add, node[0], skip), node[4])
    return _by_groups(node, x), x


RULES: dict[str, Rule] = {
    "SimplifiedLayerNormalization": _rms_norm,
    "com.microsoft.SkipLayerNormalization": _skip_layer_norm,
    "com.microsoft.SkipSimplifiedLayerNormalization": _skip_rms_norm,
    "com.microsoft.GroupNorm": _group_norm,
    "com.microsoft.SkipGroupNorm": _skip_group_norm,
}
