from reference.numerics import Definition, Precision, Tracked, Values, read
from reference.numerics.functions import FUNCTIONS
from reference.numerics.selections import minimum
from reference.shared.activations import gated, soft_positive_part


@Definition
def mish(p: Precision, input: Values) -> Tracked:
    """`x·tanh(softplus(x))`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: relative: three functions and two roundings.
    """
    x = read(p, "input", input)
    return gated(x, FUNCTIONS["tanh"](soft_positive_part(minimum(x, 100))))
