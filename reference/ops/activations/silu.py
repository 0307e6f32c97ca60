from reference.numerics import Definition, Precision
from reference.numerics.named import Values, read
from reference.numerics.tracked import Tracked
from reference.shared.activations import gated, logistic


@Definition
def silu(p: Precision, input: Values) -> Tracked:
    """`x·sigmoid(x)`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: relative: that of `sigmoid`, and one rounding.
    """
    x = read(p, "input", input)
    return gated(x, logistic(x))
