from reference.numerics import Definition, Precision, gaussian
from reference.numerics.functions import FUNCTIONS, monotone
from reference.numerics.named import Values, read
from reference.numerics.tracked import Tracked


@Definition
def erf(p: Precision, input: Values) -> Tracked:
    """The error function.

    Domain: any input.

    Bound: relative: one function, so a small result must keep its digits. Where a further step
    follows, as in a gelu, it may be 6 ULP of 1 off, as vectorised libraries give.
    """
    x = read(p, "input", input)
    return FUNCTIONS["erf"](x).but(stated=lambda: monotone(gaussian.erf, x).bounded())
