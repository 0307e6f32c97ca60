from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def expm1(p: Precision, input: Values) -> Tracked:
    """`eˣ − 1`.

    Domain: any input.

    Bound: relative: one function. A positive exponent adds `2x·u_acc`. Rounding eˣ first loses a
    small x, and does not conform.
    """
    return function_of(p, "expm1", input)
