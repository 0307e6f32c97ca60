import numpy as np

from reference.bounds import Definition, Precision, domain
from reference.families.activations import or_as_it_is
from reference.tracked.arithmetic import multiply
from reference.tracked.array import Tracked
from reference.tracked.functions import FUNCTIONS
from reference.tracked.named import Values, read
from reference.tracked.selections import compare, minimum, where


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
