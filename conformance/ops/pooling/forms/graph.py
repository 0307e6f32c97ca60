from conformance.ops.forms.onnx_builder import Value


def global_avg_pool(input: Value) -> Value:
    g = input.graph
    if len(input.axes) == 4:
        return g.node("GlobalAveragePool", input)
    # To ONNX, three axes are a batch of 1-D signals.
    return g.take(g.node("GlobalAveragePool", g.unsqueeze(input, [0])), 0, axis=0)
