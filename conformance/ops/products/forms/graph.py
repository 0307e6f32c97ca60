from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.arguments import each
from conformance.ops.forms.onnx_builder import Value


def matmul(input: Value, other: Value) -> Value:
    return input.graph.node("MatMul", input, other)


def linear(input: Value, weight: Value, bias: Value | None) -> Value:
    if len(input.axes) != 2 or len(weight.axes) != 2 or (bias is None and input.graph.opset < 11):
        raise Declined("ONNX's Gemm takes two matrices, and below opset 11 needs a bias")
    return input.graph.node("Gemm", input, weight, bias, transB=1)


def conv2d(input: Value, weight: Value, bias: Value | None, **attributes: Any) -> Value:
    return input.graph.node("Conv", input, weight, bias, **windows(input, weight, **attributes))


def conv1d(**arguments: Any) -> Value:
    return conv2d(**arguments)


def conv_transpose2d(
    input: Value, weight: Value, bias: Value | None, output_padding: Any, **attributes: Any
) -> Value:
    geometry = windows(input, weight, **attributes)
    return input.graph.node(
        "ConvTranspose", input, weight, bias, output_padding=each(output_padding), **geometry
    )


def windows(
    input: Value, weight: Value, stride: Any, padding: Any, dilation: Any, groups: int
) -> dict[str, Any]:
    rank = len(weight.axes) - 2
    if len(input.axes) != rank + 2:
        raise Declined("ONNX's convolutions need a batch axis")
    found = {"strides": each(stride, rank), "dilations": each(dilation, rank), "group": groups}
    if isinstance(padding, str):
        return found | {"auto_pad": "SAME_UPPER" if padding == "same" else "VALID"}
    return found | {"pads": each(padding, rank) * 2}


def scaled_dot_product_attention(
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Value:
    if len(query.axes) != 4:
        raise Declined("ONNX's Attention needs a batch axis and heads")
    return query.graph.node(
        "Attention", query, key, value, attn_mask, is_causal=int(is_causal), scale=scale
    )
