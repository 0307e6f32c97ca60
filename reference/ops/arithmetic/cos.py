from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def cos(p: Precision, input: Values) -> Tracked:
    """The cosine.

    Domain: any input. An infinity gives NaN.

    Bound: that of `sin`.
    """
    return function_of(p, "cos", input)
