from reference.bounds import Definition, Precision
from reference.families.activations import function_of
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def cos(p: Precision, input: Values) -> Tracked:
    """The cosine.

    Domain: any input. An infinity gives NaN.

    Bound: that of `sin`.
    """
    return function_of(p, "cos", input)
