from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def sin(p: Precision, input: Values) -> Tracked:
    """The sine.

    Domain: any input. An infinity gives NaN.

    Bound: one function, and for reducing the argument an absolute `u_acc·min(|x|, 1)`, however
    large x is.
    """
    return function_of(p, "sin", input)
