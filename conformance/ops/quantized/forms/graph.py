from typing import Any

from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value
from conformance.ops.products.forms.graph import windows

# The first opset whose conversions take each format.
_FORMATS = {"int16": 21, "int4": 21, "int2": 25, "float8": 19, "float4": 23}


def quantize_linear(
    input: Value, scale: Value, zero_point: Value, saturate: bool, format: str, **layout: int
) -> Value:
    g, attributes = input.graph, _layout(scale, format, **layout)
    zero = _narrowed(zero_point, format)
    found = g.node(
        "QuantizeLinear", input, scale, zero, saturate=None if saturate else 0, **attributes
    )
    return found if zero is zero_point else g.cast(found, zero_point.dtype)


def dequantize_linear(
    input: Value, scale: Value, zero_point: Value | None, format: str, **layout: int
) -> Value:
    attributes, codes = _layout(scale, format, **layout), _narrowed(input, format)
    zero = zero_point and _narrowed(zero_point, format)
    return input.graph.node("DequantizeLinear", codes, scale, zero, **attributes)


def _narrowed(codes: Value, format: str) -> Value:
    return codes if format in ("", codes.dtype) else codes.graph.cast(codes, format)


def _layout(scale: Value, format: str, axis: int, block_size: int) -> dict[str, int | None]:
    needs = {
        "a scale for each place along an axis": 13 * bool(scale.axes),
        "16-bit scales": 19 * (scale.dtype != "float32"),
        "a scale for each block": 21 * bool(block_size),
        f"{format} codes": _FORMATS.get(format.removeprefix("u").partition("_")[0], 0),
    }
    for what, opset in needs.items():
        if scale.graph.opset < opset:
            raise Declined(f"ONNX has {what} from opset {opset}")
    return {"axis": axis if scale.axes else None, "block_size": block_size or None}


def matmul_integer(
    input: Value, other: Value, input_zero_point: Value | None, other_zero_point: Value | None
) -> Value:
    return input.graph.node("MatMulInteger", input, other, input_zero_point, other_zero_point)


def conv2d_integer(
    input: Value,
    weight: Value,
    input_zero_point: Value | None,
    weight_zero_point: Value | None,
    **attributes: Any,
) -> Value:
    inputs = (input, weight, input_zero_point, weight_zero_point)
    return input.graph.node("ConvInteger", *inputs, **windows(input, weight, **attributes))


def matmul_nbits(
    input: Value,
    weight: Value,
    scales: Value,
    zero_points: Value | None,
    bias: Value | None,
    bits: int,
    accuracy_level: int,
) -> Value:
    count, _, length = map(int, weight.axes)
    return input.graph.onnxruntimes(
        "MatMulNBits",
        *(input, weight, scales, zero_points, None, bias),
        K=input.axes[-1],
        N=count,
        bits=bits,
        block_size=length * 8 // bits,
        accuracy_level=accuracy_level,
    )
