from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.activations import function_of


@Definition
def exp(p: Precision, input: Values) -> Tracked:
    """`eˣ`.

    Domain: any input.

    Bound: relative. It is one function, and the exponent adds `2|x|·u_acc`, for a kernel that takes
    `2^(x·log₂e)`. A subnormal result may be flushed. Past the dtype's range the result must be
    infinite.
    """
    return function_of(p, "exp", input)
