import numpy as np

from reference.bounds import Definition, Precision, domain
from reference.families.activations import or_as_it_is
from reference.tracked.arithmetic import multiply
from reference.tracked.array import Tracked
from reference.tracked.named import Values, only_step, read
from reference.tracked.selections import compare, where


@Definition
def leaky_relu(p: Precision, input: Values, *, negative_slope: float = 0.01) -> Tracked:
    """`negative_slope·x` where x < 0, and x elsewhere. NaN propagates.

    Domain: any input.

    Bound: the slope and the product are each rounded to the dtype.
    """
    x = read(p, "input", input)
    below = multiply(x, domain.number("negative_slope", negative_slope))
    return or_as_it_is(where(compare(np.less, x, 0), only_step(below, x), x), x)
