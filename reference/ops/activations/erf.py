from reference.numerics import Definition, Precision, gaussian
from reference.numerics.functions import monotone
from reference.numerics.named import Values, read
from reference.numerics.tracked import Tracked


@Definition
def erf(p: Precision, input: Values) -> Tracked:
    """The error function.

    Domain: any input.

    Bound: relative: one function, so a small result must keep its digits.
    """
    return monotone(gaussian.erf, read(p, "input", input))
