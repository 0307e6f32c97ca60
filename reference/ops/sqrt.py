from reference.bounds import Definition, Precision
from reference.families.activations import function_of
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def sqrt(p: Precision, input: Values) -> Tracked:
    """`√x`.

    Domain: any input. A negative one gives NaN.

    Bound: relative: one function.
    """
    return function_of(p, "sqrt", input)
