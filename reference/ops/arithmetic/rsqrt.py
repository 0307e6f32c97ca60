from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def rsqrt(p: Precision, input: Values) -> Tracked:
    """`1/√x`.

    Domain: any input. A negative one gives NaN, and a zero the infinity of its sign.

    Bound: relative: one function.
    """
    return function_of(p, "rsqrt", input)
