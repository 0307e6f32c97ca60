from reference.bounds import Definition, Precision
from reference.families.activations import function_of
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def log(p: Precision, input: Values) -> Tracked:
    """The natural logarithm.

    Domain: any input. A negative one gives NaN, and 0 gives −inf.

    Bound: relative: one function.
    """
    return function_of(p, "log", input)
