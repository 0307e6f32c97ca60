from reference.bounds import Definition, Precision
from reference.families.activations import function_of
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def sin(p: Precision, input: Values) -> Tracked:
    """The sine.

    Domain: any input. An infinity gives NaN.

    Bound: one function, and for reducing the argument an absolute `u_acc·min(|x|, 1)`, however
    large x is.
    """
    return function_of(p, "sin", input)
