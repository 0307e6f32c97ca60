from conformance.forms.graph._builder import Value


def quantized_sigmoid(
    input: Value, *, scale: float, zero_point: int, output_scale: float, output_zero_point: int
) -> Value:
    g = input.graph

    def parameters(step: float, zero: int) -> tuple[Value, Value]:
        return g.constant(step, "float32"), g.constant(zero, input.dtype)

    real = g.node("Sigmoid", g.node("DequantizeLinear", input, *parameters(scale, zero_point)))
    return g.node("QuantizeLinear", real, *parameters(output_scale, output_zero_point))
