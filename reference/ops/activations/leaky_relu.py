from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.shared.activations import sloped


@Definition
def leaky_relu(p: Precision, input: Values, *, negative_slope: float = 0.01) -> Tracked:
    """`negative_slope·x` where x < 0, and x elsewhere. NaN propagates.

    Domain: any input.

    Bound: the slope and the product are each rounded to the dtype.
    """
    slope = Tracked.constant(p, domain.number("negative_slope", negative_slope))
    return sloped(read(p, "input", input), slope)
