from typing import Any

from conformance.ops.forms.onnx_builder import Value
from conformance.ops.products.forms.graph import windows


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
