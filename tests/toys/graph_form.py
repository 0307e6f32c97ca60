def masked_times(input, mask, count):
    g = input.graph
    product = g.node("Mul", input, g.cast(count, input.dtype))
    masked = g.node("Where", mask, product, g.constant(0, input.dtype))
    return masked, g.node("Greater", count, g.constant(1, count.dtype))
