from reference.numerics import Definition, Precision, Tracked, Values, gaussian, read
from reference.numerics.functions import FUNCTIONS, monotone


@Definition
def erf(p: Precision, input: Values) -> Tracked:
    """The error function.

    Domain: any input.

    Bound: relative: one function, so a small result must keep its digits. Where a further step
    follows, as in a gelu, it may be 6 ULP of 1 off, as vectorised libraries give.
    """
    x = read(p, "input", input)
    return FUNCTIONS["erf"](x).but(stated=lambda: monotone(gaussian.erf, x).bounded())
