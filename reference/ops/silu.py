from reference.bounds import Definition, Precision
from reference.families.activations import gated, logistic
from reference.tracked.array import Tracked
from reference.tracked.named import Values, read


@Definition
def silu(p: Precision, input: Values) -> Tracked:
    """`x·sigmoid(x)`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: relative: that of `sigmoid`, and one rounding.
    """
    x = read(p, "input", input)
    return gated(x, logistic(x))
