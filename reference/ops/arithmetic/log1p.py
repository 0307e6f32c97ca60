from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def log1p(p: Precision, input: Values) -> Tracked:
    """`log(1 + x)`.

    Domain: any input. One below −1 gives NaN, and −1 gives −inf.

    Bound: relative: one function. Rounding `1 + x` first loses a small x, and does not conform.
    """
    return function_of(p, "log1p", input)
