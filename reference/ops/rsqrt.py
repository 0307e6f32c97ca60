from reference.bounds import Definition, Precision
from reference.families.activations import function_of
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def rsqrt(p: Precision, input: Values) -> Tracked:
    """`1/√x`.

    Domain: any input. A negative one gives NaN, and a zero the infinity of its sign.

    Bound: relative: one function.
    """
    return function_of(p, "rsqrt", input)
