import math

import numpy as np

import reference
from conformance.core.node import Node, Recognition
from reference.bounds import Definition, domain
from reference.bounds.definition import Output
from reference.families.norms import inverse_root, last_axes
from reference.tracked.arithmetic import add, cast, multiply
from reference.tracked.array import Tracked
from reference.tracked.named import picked, wide
from reference.tracked.normalising import moments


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
    rows, inner = last_axes(cast(x, wide(node.p)), x.shape[node.attrs["axis"] :])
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
    if all(each is None or each.shape == inner for each in parameters):
        return definition.formula(node.p, x, *parameters, **attrs)
    found = multiply(definition.formula(node.p, x, **attrs), node[1])
    return found if node[2] is None else add(found, node[2])


def group_normalization(node: Node) -> Output:
    """Below opset 21, the scale and the bias are for each group."""
    x, groups = node[0], node.attrs["num_groups"]
    repeats = x.shape[1] // groups if node.opset < 21 else 1
    weight, bias = (each.moved(lambda array: np.repeat(array, repeats)) for each in node.inputs[1:])
    return reference.group_norm.formula(
        node.p, x, weight, bias, num_groups=groups, eps=node.attrs["epsilon"]
    )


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
