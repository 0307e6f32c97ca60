from reference.bounds import Definition, Precision
from reference.families.activations import function_of
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def tanh(p: Precision, input: Values) -> Tracked:
    """The hyperbolic tangent.

    Domain: any input.

    Bound: relative: one function. A small result must keep its digits.
    """
    return function_of(p, "tanh", input)
