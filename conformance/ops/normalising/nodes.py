import math
from dataclasses import replace
from typing import Any

import numpy as np

import reference
from conformance.core.node import Node, Recognition
from reference.numerics import Definition, Precision, domain
from reference.numerics.arithmetic import add, cast, multiply
from reference.numerics.definition import Output
from reference.numerics.named import picked, wide
from reference.numerics.normalising import moments
from reference.numerics.tracked import Tracked
from reference.shared.norms import inverse_root, last_axes


def over_classes(definition: Definition) -> Recognition:
    def recognised(node: Node) -> Output:
        x, axis = node[0], node.attrs["axis"]
        if node.opset >= 13:
            return definition.formula(node.p, x, dim=axis)
        rows = x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))
        return definition.formula(node.p, rows, dim=1).reshape(*x.shape)

    return recognised


def lp_normalization(node: Node) -> Output:
    """A vector of zeros stays as it is."""
    axis = node.attrs["axis"]
    found = reference.normalize.formula(node.p, node[0], p=node.attrs["p"], dim=axis, eps=0)
    return picked(np.any(node[0].value != 0, axis, keepdims=True), found, node[0])


def layer_normalization(node: Node) -> tuple[Output, ...]:
    """Its further outputs are the mean and the inverse deviation."""
    x, eps = node[0], node.attrs["epsilon"]
    found = _scaled(reference.layer_norm, node)
    if node.outputs == 1:
        return (found,)
    rows, inner = last_axes(cast(x, _stash(node)), x.shape[node.attrs["axis"] :])
    variance, mean = moments(rows)
    shape = (*x.shape[: -len(inner)], *[1] * len(inner))
    return found, mean.reshape(*shape), inverse_root(variance, eps).reshape(*shape)


def rms_normalization(node: Node) -> Output:
    return _scaled(reference.rms_norm, node)


def _scaled(definition: Definition, node: Node) -> Tracked:
    """ONNX's scale and bias may broadcast in any way."""
    x, *parameters = node.inputs
    inner = x.shape[node.attrs["axis"] :]
    attrs = {"normalized_shape": inner, "eps": node.attrs["epsilon"]}
    is_alike = all(each is None or (each.shape, each.p) == (inner, x.p) for each in parameters)
    if is_alike and not _stashes_less(node):
        return definition.formula(node.p, x, *parameters, **attrs)
    return _in_two_stages(definition, node, attrs, node[1], node[2])


def _stash(node: Node) -> Precision:
    """That of a norm's first stage. It is float32 by default, in a float64 norm too."""
    return node.precision("stash_type") or wide(node.p)


def _stashes_less(node: Node) -> bool:
    return _stash(node).storage.digits < wide(node.p).storage.digits


def _in_two_stages(
    definition: Definition, node: Node, attrs: dict[str, Any], scale: Tracked, bias: Tracked | None
) -> Tracked:
    """The result has the scale's type."""
    p = node.p
    if _stashes_less(node):
        p = replace(_stash(node), inner=_stash(node).storage)
    standard = cast(definition.formula(p, cast(node[0], p), **attrs), node.p)
    found = multiply(cast(standard, scale.p), scale)
    return found if bias is None else add(found, bias)


def group_normalization(node: Node) -> Output:
    """Below opset 21, the scale and the bias are for each group."""
    x, groups = node[0], node.attrs["num_groups"]
    repeats = x.shape[1] // groups if node.opset < 21 else 1
    weight, bias = (each.moved(lambda array: np.repeat(array, repeats)) for each in node.inputs[1:])
    attrs = {"num_groups": groups, "eps": node.attrs["epsilon"]}
    if not _stashes_less(node):
        return reference.group_norm.formula(node.p, x, weight, bias, **attrs)
    weight, bias = (each.reshape(-1, *[1] * (len(x.shape) - 2)) for each in (weight, bias))
    return _in_two_stages(reference.group_norm, node, attrs, weight, bias)


def instance_normalization(node: Node) -> Output:
    x, weight, bias = node.inputs
    return reference.group_norm.formula(
        node.p, x, weight, bias, num_groups=x.shape[1], eps=node.attrs["epsilon"]
    )


def batch_normalization(node: Node) -> Output:
    domain.require(
        node.outputs == 1 and not node.attrs.get("training_mode"), "it is in training mode"
    )
    x, weight, bias, mean, variance = node.inputs
    return reference.batch_norm.formula(
        node.p, x, mean, variance, weight, bias, eps=node.attrs["epsilon"]
    )
