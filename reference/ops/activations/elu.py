import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, read
from reference.numerics.arithmetic import multiply
from reference.numerics.functions import FUNCTIONS
from reference.numerics.selections import compare, minimum, where
from reference.shared.activations import or_as_it_is


@Definition
def elu(p: Precision, input: Values, *, alpha: float = 1.0) -> Tracked:
    """`alpha·(eˣ − 1)` where x < 0, and x elsewhere. NaN propagates.

    Domain: any input.

    Bound: relative: `expm1`, and the roundings of alpha and the product. So a small result must
    keep its digits.
    """
    x = read(p, "input", input)
    below = multiply(FUNCTIONS["expm1"](minimum(x, 0)), domain.number("alpha", alpha))
    return or_as_it_is(where(compare(np.less, x, 0), below, x), x)
