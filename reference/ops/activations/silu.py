from reference.numerics import Definition, Precision, Tracked, Values, read
from reference.numerics.functions import sigmoid
from reference.shared.activations import gated, or_closed


@Definition
def silu(p: Precision, input: Values) -> Tracked:
    """`x·sigmoid(x)`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: relative: that of `sigmoid`, and one rounding. Where e⁻ˣ overflows the dtype, 0 conforms too.
    """
    x = read(p, "input", input)
    return or_closed(gated(x, sigmoid(x)), x)
