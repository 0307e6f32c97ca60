from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def tanh(p: Precision, input: Values) -> Tracked:
    """The hyperbolic tangent.

    Domain: any input.

    Bound: relative: one function. A small result must keep its digits.
    """
    return function_of(p, "tanh", input)
