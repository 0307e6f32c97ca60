from reference.bounds import Definition, Precision
from reference.families.activations import gated, soft_positive_part
from reference.tracked.array import Tracked
from reference.tracked.functions import FUNCTIONS
from reference.tracked.named import Values, read
from reference.tracked.selections import minimum


@Definition
def mish(p: Precision, input: Values) -> Tracked:
    """`x·tanh(softplus(x))`.

    Domain: any input. At −inf, NaN conforms beside 0.

    Bound: relative: three functions and two roundings.
    """
    x = read(p, "input", input)
    return gated(x, FUNCTIONS["tanh"](soft_positive_part(minimum(x, 100))))
