from reference.bounds import Definition, Precision
from reference.tracked import gaussian
from reference.tracked.array import Tracked
from reference.tracked.functions import monotone
from reference.tracked.named import Values, read


@Definition
def erf(p: Precision, input: Values) -> Tracked:
    """The error function.

    Domain: any input.

    Bound: relative: one function, so a small result must keep its digits.
    """
    return monotone(gaussian.erf, read(p, "input", input))
