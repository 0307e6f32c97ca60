import onnx

from conformance.core.dtypes import rounded
from conformance.ops.forms.onnx_builder import Value


def sigmoid(input: Value) -> Value:
    return input.graph.node("Sigmoid", input)


def exp(input: Value) -> Value:
    return input.graph.node("Exp", input)


def neg(input: Value) -> Value:
    return input.graph.node("Neg", input)


def relu(input: Value) -> Value:
    return input.graph.node("Relu", input)


def ones_like(input: Value) -> Value:
    g, one = input.graph, onnx.numpy_helper.from_array(rounded([1], input.dtype))
    return g.node("ConstantOfShape", g.node("Shape", input), value=one)


def prelu(input: Value, weight: Value) -> Value:
    g, rank = input.graph, len(input.axes)
    if weight.axes and rank > 2:  # ONNX broadcasts the slopes from the last axis.
        weight = g.unsqueeze(weight, list(range(1, rank - 1)))
    return g.node("PRelu", input, weight)


def quantized_sigmoid(
    input: Value, *, scale: float, zero_point: int, output_scale: float, output_zero_point: int
) -> Value:
    g = input.graph

    def parameters(step: float, zero: int) -> tuple[Value, Value]:
        return g.constant(step, "float32"), g.constant(zero, input.dtype)

    real = g.node("Sigmoid", g.node("DequantizeLinear", input, *parameters(scale, zero_point)))
    return g.node("QuantizeLinear", real, *parameters(output_scale, output_zero_point))
