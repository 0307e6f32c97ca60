from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def log(p: Precision, input: Values) -> Tracked:
    """The natural logarithm.

    Domain: any input. A negative one gives NaN, and 0 gives −inf.

    Bound: relative: one function.
    """
    return function_of(p, "log", input)
