from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def sqrt(p: Precision, input: Values) -> Tracked:
    """`√x`.

    Domain: any input. A negative one gives NaN.

    Bound: relative: one function.
    """
    return function_of(p, "sqrt", input)
