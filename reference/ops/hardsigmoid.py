from reference.bounds import Definition, Precision
from reference.families.activations import ramp
from reference.tracked.array import Tracked
from reference.tracked.named import Values, read


@Definition
def hardsigmoid(p: Precision, input: Values) -> Tracked:
    """`(x + 3)/6`, kept between 0 and 1. NaN propagates.

    Domain: any input.

    Bound: three roundings. `x/6 + 1/2` is accepted too, so near −3 the error is absolute.

    Conventions: ONNX's HardSigmoid has a slope of 0.2 by default.
    """
    return ramp(read(p, "input", input))
