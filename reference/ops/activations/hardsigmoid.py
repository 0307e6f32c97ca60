from reference.numerics import Definition, Precision, Tracked, Values, read
from reference.shared.activations import ramp


@Definition
def hardsigmoid(p: Precision, input: Values) -> Tracked:
    """`(x + 3)/6`, kept between 0 and 1. NaN propagates.

    Domain: any input.

    Bound: three roundings. `x/6 + 1/2` is accepted too, so near −3 the error is absolute.

    Conventions: ONNX's HardSigmoid has a slope of 0.2 by default.
    """
    return ramp(read(p, "input", input))
