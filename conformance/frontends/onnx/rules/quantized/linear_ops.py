"""The QLinear nodes that dequantize their inputs, take one op, and quantize its result."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.rules import images, norms, reductions
from conformance.frontends.onnx.rules.quantized.conversions import scale_at
from reference.numerics import Bounded, Tracked, domain
from reference.numerics.named import picked, wide
from reference.numerics.tracked import joined
from reference.shared.quantization import Dequantized, as_a_term, values_of


def _one(node: Node, at: int) -> Tracked:
    scale = scale_at(node, at)
    domain.require(scale.value.size == 1, f"a scale must be one number, not of shape {scale.shape}")
    return scale


def _reals(node: Node, at: int) -> Dequantized:
    """Of the codes at that place, which their scale and their zero point follow."""
    found: Dequantized = node.step(
        reference.dequantize_linear, node[at], _one(node, at + 1), node[at + 2]
    )
    return found


def requantized(node: Node, x: Tracked, at: int, like: int = 0) -> Bounded:
    """By the scale at that place, and the zero point after it. Without one, the codes have the dtype of
    the input that they are `like`.
    """
    zero = np.zeros((), values_of(node[like]).dtype) if node[at + 1] is None else node.codes(at + 1)
    scale, p = _one(node, at), wide(node.p)
    if p is not node.p:  # A kernel may join its three 16-bit scales into one first.
        x = x.within(2 * node.p.u * x.size)
    found: Bounded = reference.quantize_linear.formula(p, x, scale, zero)
    return found


def channels_first(node: Node) -> tuple[Node, Callable[[Tracked], Tracked]]:
    """The node with its first input so, and what puts a result's channels where they were."""
    if not node.attrs.get("channels_last"):
        return node, lambda found: found
    inputs = [np.moveaxis(node.codes(0), -1, 1), *node.inputs[1:]]
    return replace(node, inputs=inputs), lambda x: x.moved(lambda array: np.moveaxis(array, 1, -1))


def _of_one(rule: Rule, **defaults: object) -> Rule:
    """`rule` is that of ONNX's node on reals."""

    def quantized(node: Node) -> Bounded:
        own, back = channels_first(node)
        attrs, opset = {**defaults, **node.attrs}, node.attrs.get("opset", node.opset)
        inner = replace(node, inputs=[_reals(own, 0)], attrs=attrs, opset=opset)
        return requantized(node, back(inner.evaluated(rule(inner))), 3)

    return quantized


def _add(node: Node) -> Bounded:
    terms = (as_a_term(_reals(node, at)) for at in (0, 3))
    return requantized(node, node.step(reference.add, *terms), 6)


def _mul(node: Node) -> Bounded:
    return requantized(node, node.step(reference.mul, _reals(node, 0), _reals(node, 3)), 6)


def _where(node: Node) -> Bounded:
    return requantized(node, picked(node.codes(0), _reals(node, 1), _reals(node, 4)), 7, like=1)


def _concat(node: Node) -> Bounded:
    domain.require(len(node.inputs) % 3 == 2, "each input must come with a scale and a zero point")
    parts = [_reals(node, at) for at in range(2, len(node.inputs), 3)]
    found = joined(parts, lambda arrays: np.concatenate(arrays, node.attrs["axis"]))
    return requantized(node, found, 0, like=2)


def _leaky_relu(node: Node) -> Tracked:
    found: Tracked = node.step(reference.leaky_relu, node[0], negative_slope=node.attrs["alpha"])
    return found


_OF_ONE = {
    "Sigmoid": _of_one(lambda node: node.step(reference.sigmoid, node[0])),
    "LeakyRelu": _of_one(_leaky_relu, alpha=float(np.float32(0.01))),
    "Softmax": _of_one(norms.RULES["Softmax"], axis=-1),
    "AveragePool": _of_one(images.RULES["AveragePool"], count_include_pad=0, auto_pad="NOTSET"),
    "GlobalAveragePool": _of_one(reductions.RULES["GlobalAveragePool"]),
    "ReduceMean": _of_one(reductions.RULES["ReduceMean"], keepdims=1),
}
RULES: dict[str, Rule] = {
    f"com.microsoft.QLinear{kind}": rule
    for kind, rule in (
        _OF_ONE | {"Add": _add, "Mul": _mul, "Where": _where, "Concat": _concat}
    ).items()
}
