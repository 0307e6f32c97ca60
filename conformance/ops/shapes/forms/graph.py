from conformance.ops.forms.onnx_builder import Value


def size(input: Value, *, dim: int) -> Value:
    g = input.graph
    # Gather takes a negative index from opset 11.
    return g.take(g.node("Shape", input), dim if g.opset >= 11 else dim % len(input.axes), axis=0)
