import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, read, sums
from reference.numerics.arithmetic import add, divide, multiply, subtract
from reference.numerics.functions import FUNCTIONS, power
from reference.patterns.constants import table
from reference.shared.rows import reduced

MISSES = (
    "none",
    "exponent",
    "axis",
    "one axis",
    "reversed",
    "scale per row",
    "used twice",
    "eps per row",
)
WIDTH, ROWS = 8, 3


@Definition
def layer_norm_pattern(
    p: Precision, input: Values, *, centred: bool = True, miss: str = "none"
) -> Tracked | tuple[Tracked, Tracked]:
    """A layer norm as exporters spell it: ReduceMean, Sub, Pow, ReduceMean, Add, Sqrt, Div, Mul and
    Add. Unless `centred`, it is an RMS norm. A `miss` changes one thing: the exponent is 4, both
    means or only the second are over the rows, the mean comes first in the difference, the scale or
    eps is one for each row, or the quotient is a second output.

    Domain: input is `(N, 3, 8)`.

    Bound: its steps, each rounded to the dtype.
    """
    x = read(p, "input", input)
    domain.one_of("miss", miss, *MISSES)
    domain.has_shape("input", x, (*x.shape[:1], ROWS, WIDTH))
    found, unit = normalised(p, x, domain.flag("centred", centred), miss)
    return (found, unit) if miss == "used twice" else found


def normalised(p: Precision, x: Tracked, centred: bool, miss: str) -> tuple[Tracked, Tracked]:
    """With the quotient."""
    if centred:
        middle = reduced(sums.mean, x, 1 if miss == "axis" else -1, True)
        # A fused kernel may scale the two before it takes their difference.
        x = subtract(x, middle).within(p.u * (x.size + middle.size), 1 / 3)
        x = -x if miss == "reversed" else x
    squares = reduced(
        sums.mean, power(x, 4 if miss == "exponent" else 2), 1 if "axis" in miss else -1, True
    )
    eps = Tracked.constant(p, np.abs(table(ROWS, 1)) if miss == "eps per row" else 1e-3)
    unit = divide(x, FUNCTIONS["sqrt"](add(squares, eps)))
    found = multiply(
        unit, Tracked.exact(p, table(ROWS, 1) if miss == "scale per row" else table(WIDTH))
    )
    return add(found, Tracked.exact(p, table(WIDTH, start=9))) if centred else found, unit
