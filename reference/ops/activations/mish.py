from reference.numerics import Definition, Precision
from reference.numerics.functions import FUNCTIONS
from reference.numerics.named import Values, read
from reference.numerics.selections import minimum
from reference.numerics.tracked import Tracked
from reference.shared.activations import gated, soft_positive_part


@Definition
def mish(p: Precision, input: Values) -> Tracked:
    """`x·tanh(softplus(x))`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: relative: three functions and two roundings.
    """
    x = read(p, "input", input)
    return gated(x, FUNCTIONS["tanh"](soft_positive_part(minimum(x, 100))))
