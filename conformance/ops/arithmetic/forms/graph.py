from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value


def add(input: Value, other: Value, alpha: float) -> Value:
    if alpha != 1:
        raise Declined("ONNX's Add has no alpha")
    return input.graph.node("Add", input, other)


def sub(input: Value, other: Value, alpha: float) -> Value:
    if alpha != 1:
        raise Declined("ONNX's Sub has no alpha")
    return input.graph.node("Sub", input, other)


def mul(input: Value, other: Value) -> Value:
    return input.graph.node("Mul", input, other)


def div(input: Value, other: Value, rounding_mode: str | None) -> Value:
    if rounding_mode != ("trunc" if "int" in input.dtype else None):
        raise Declined("ONNX's Div has no rounding mode")
    return input.graph.node("Div", input, other)


def remainder(input: Value, other: Value) -> Value:
    if input.graph.opset < 28 and "int" not in input.dtype:
        raise Declined("ONNX's Mod gives floats the divisor's sign only from opset 28")
    return input.graph.node("Mod", input, other)


def pow(input: Value, exponent: Value) -> Value:
    return input.graph.node("Pow", input, exponent)


def round(input: Value, decimals: int) -> Value:
    if decimals:
        raise Declined("ONNX's Round has no decimals")
    return input.graph.node("Round", input)


def sqrt(input: Value) -> Value:
    return input.graph.node("Sqrt", input)


def log(input: Value) -> Value:
    return input.graph.node("Log", input)


def log1p(input: Value) -> Value:
    return input.graph.node("Log1p", input)


def expm1(input: Value) -> Value:
    return input.graph.node("Expm1", input)


def sin(input: Value) -> Value:
    return input.graph.node("Sin", input)


def cos(input: Value) -> Value:
    return input.graph.node("Cos", input)
