from conformance.core.outcome import Declined
from conformance.ops.forms.onnx_builder import Value


def gelu(input: Value, approximate: str) -> Value:
    return input.graph.node("Gelu", input, approximate=approximate)


def silu(input: Value) -> Value:
    return input.graph.node("Swish", input)


def tanh(input: Value) -> Value:
    return input.graph.node("Tanh", input)


def softplus(input: Value, beta: float, threshold: float) -> Value:
    if beta != 1 or threshold < (37 if input.dtype == "float64" else 17):
        raise Declined("ONNX's Softplus has no beta, and no threshold that the dtype could show")
    return input.graph.node("Softplus", input)


def leaky_relu(input: Value, negative_slope: float) -> Value:
    return input.graph.node("LeakyRelu", input, alpha=float(negative_slope))


def elu(input: Value, alpha: float) -> Value:
    return input.graph.node("Elu", input, alpha=float(alpha))


def hardswish(input: Value) -> Value:
    return input.graph.node("HardSwish", input)


def hardsigmoid(input: Value) -> Value:
    return input.graph.node("HardSigmoid", input, alpha=1 / 6)


def mish(input: Value) -> Value:
    return input.graph.node("Mish", input)


def erf(input: Value) -> Value:
    return input.graph.node("Erf", input)


def clamp(input: Value, min: float | None, max: float | None) -> Value:
    g = input.graph
    if g.opset < 11:
        return g.node("Clip", input, min=min, max=max)
    return g.node(
        "Clip", input, *(None if x is None else g.constant(x, input.dtype) for x in (min, max))
    )
