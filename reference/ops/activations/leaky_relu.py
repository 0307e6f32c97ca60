import numpy as np

from reference.numerics import Definition, Precision, domain
from reference.numerics.arithmetic import multiply
from reference.numerics.named import Values, only_step, read
from reference.numerics.selections import compare, where
from reference.numerics.tracked import Tracked
from reference.shared.activations import or_as_it_is


@Definition
def leaky_relu(p: Precision, input: Values, *, negative_slope: float = 0.01) -> Tracked:
    """`negative_slope·x` where x < 0, and x elsewhere. NaN propagates.

    Domain: any input.

    Bound: the slope and the product are each rounded to the dtype.
    """
    x = read(p, "input", input)
    below = multiply(x, domain.number("negative_slope", negative_slope))
    return or_as_it_is(where(compare(np.less, x, 0), only_step(below, x), x), x)
