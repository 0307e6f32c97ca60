"""Products and convolutions of codes."""

from dataclasses import replace

import numpy as np

import reference
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.rules.quantized.conversions import scale_at
from conformance.frontends.onnx.rules.quantized.linear_ops import channels_first, requantized
from conformance.frontends.onnx.rules.windows import even_sides, geometry
from reference.numerics import Array, Bounded, Tracked, domain
from reference.numerics.arithmetic import add, multiply
from reference.numerics.definition import Output
from reference.numerics.named import narrowed, wide
from reference.shared import integer_products
from reference.shared.integer_products import along, by_channel, operand, scaled
from reference.shared.quantization import Quantized, dynamically_quantized, values_of


def _conv_integer(node: Node) -> Output | OpCall:
    x, w = integer_products.images(node[0], node[1], node[2], node[3])
    at = geometry(node, x.values.shape[2:], w.values.shape[2:])
    if len(even_sides(at)) == 2:
        return call(
            reference.conv2d_integer, *node.inputs, **vars(at) | {"padding": even_sides(at)}
        )
    return integer_products.convolution(node.p, x, w, at)


def product(node: Node, a: Quantized, b: Quantized, bias: Array | None = None) -> Tracked:
    """Of codes, as reals in float32. The bias is one more term of the sums."""
    assert a.scale
    assert b.scale
    first = a.scale.moved(lambda array: along("the first scale", array, a.values, -1))
    second = b.scale.moved(lambda array: along("the second scale", array, b.values, -2))
    sums = _with_bias(integer_products.product(node.p, a, b), bias)
    return scaled(wide(node.p), sums, first, second).reshape(*sums.value.shape)


def convolution(node: Node, x: Quantized, w: Quantized, bias: Array | None = None) -> Tracked:
    assert x.scale
    assert w.scale
    domain.require(x.scale.value.size == 1, "its input must have one scale")
    ones = [1] * (w.values.ndim - 2)
    scale = w.scale.moved(lambda array: by_channel("the weight's scale", array, w.values))
    at = geometry(node, x.values.shape[2:], w.values.shape[2:])
    sums = integer_products.convolution(node.p, x, w, at)
    if bias is not None:
        domain.has_shape("bias", bias, w.values.shape[:1])
        sums = _with_bias(sums, bias.reshape(-1, *ones))
    return scaled(wide(node.p), sums, x.scale.reshape(), scale.reshape(-1, *ones))


def _with_bias(sums: Bounded, bias: Array | None) -> Bounded:
    if bias is None:
        return sums
    return replace(sums, value=sums.value + domain.broadcast("bias", bias, sums.value.shape))


def _operand(node: Node, codes: int, scale: int, zero: int, inner: int) -> Quantized:
    """From the inputs at these places."""
    name = "input" if inner == -1 else "other"
    return replace(operand(name, node[codes], node[zero], inner), scale=scale_at(node, scale))


def _optional(node: Node, at: int) -> Array | None:
    return None if node[at] is None else values_of(node[at])


def _linear_matmul(node: Node) -> Output:
    found = product(node, _operand(node, 0, 1, 2, -1), _operand(node, 3, 4, 5, -2))
    return requantized(node, found, 6)


def _gemm(node: Node) -> Output:
    """Without an output scale, it gives reals."""
    inputs = [*node.inputs]
    for at, name in ((0, "transA"), (3, "transB")):
        domain.has_rank("an operand", values_of(node[at]), 2)
        inputs[at] = node.codes(at).T if node.attrs.get(name) else node[at]
    own = replace(node, inputs=inputs)
    found = product(
        node, _operand(own, 0, 1, 2, -1), _operand(own, 3, 4, 5, -2), _optional(node, 6)
    )
    if (alpha := node.attrs.get("alpha", 1)) != 1:
        found = multiply(found, alpha)
    return found if node[7] is None else requantized(node, found, 7)


def _linear_conv(node: Node) -> Output:
    with_channels, back = channels_first(node)
    x, w = integer_products.images(with_channels[0], node[3], node[2], node[5])
    x, w = replace(x, scale=scale_at(node, 1)), replace(w, scale=scale_at(node, 4))
    return requantized(node, back(convolution(node, x, w, _optional(node, 8))), 6)


def _to_reals(node: Node, a: Quantized, b: Quantized, bias: Tracked | None) -> Tracked:
    found = narrowed(product(node, a, b), node.p)
    if bias is None:
        return found
    domain.has_shape("bias", bias, found.shape[-1:])
    return add(found, bias)


def _integer_to_float(node: Node) -> Output:
    return _to_reals(node, _operand(node, 0, 2, 4, -1), _operand(node, 1, 3, 5, -2), node[6])


def _dynamic_matmul(node: Node) -> Output:
    codes, scale, zero = dynamically_quantized(node[0])
    return _to_reals(node, Quantized(codes, zero, scale), _operand(node, 1, 2, 3, -2), node[4])


def _wide_matmul(node: Node) -> Output:
    sums: Bounded = node.step(reference.matmul_integer, node[0], node[1])
    is_unsigned = all(values_of(each).dtype == np.uint16 for each in node.inputs)
    return replace(sums, value=sums.value.astype(np.uint32)) if is_unsigned else sums


RULES: dict[str, Rule] = {
    "MatMulInteger": lambda node: call(reference.matmul_integer, *node.inputs),
    "ConvInteger": _conv_integer,
    "QLinearMatMul": _linear_matmul,
    "QLinearConv": _linear_conv,
    "com.microsoft.QLinearConv": _linear_conv,
    "com.microsoft.QGemm": _gemm,
    "com.microsoft.MatMulInteger16": _wide_matmul,
    "com.microsoft.MatMulIntegerToFloat": _integer_to_float,
    "com.microsoft.DynamicQuantizeMatMul": _dynamic_matmul,
}
