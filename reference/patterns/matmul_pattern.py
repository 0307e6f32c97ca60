import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain, products
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.named import Values, read, unknown
from reference.patterns.constants import table

MISSES = (
    "none",
    "per column",
    "more axes",
    "over the product",
    "used twice",
    "transposed",
    "nearly one",
)
WIDTH = 5


def scale_of(miss: str) -> Array:
    shaped = {
        "per column": table(WIDTH),
        "more axes": np.full((1, 1, 1, 1), 0.375),
        "nearly one": np.array(1 + 2.0**-17),
    }
    return shaped.get(miss, np.array(0.375))


@Definition
def matmul_pattern(
    p: Precision, input: Values, other: Values, *, scaled: str = "result", miss: str = "none"
) -> Tracked | tuple[Tracked, Tracked]:
    """A MatMul whose result is divided by a constant, or whose input is multiplied by it. A `miss`
    changes one thing: there is a constant for each column, it has more axes than the product, it is
    the dividend, the step before is a second output, other is transposed first, or the constant is
    nearly 1.

    Domain: input is `(N, M, 5)`, and other `(N, 5, 5)`.

    Bound: that of `matmul`, and of the scaling on either side of it.
    """
    a, b = read(p, "input", input), read(p, "other", other)
    scale = Tracked.constant(p, scale_of(domain.one_of("miss", miss, *MISSES)))
    domain.has_rank("input", a, 3)
    domain.has_shape("input", a, (*a.shape[:2], WIDTH))
    domain.has_shape("other", b, (a.shape[0], WIDTH, WIDTH))
    b = b.moved(lambda array: array.mT) if miss == "transposed" else b
    if domain.one_of("scaled", scaled, "result", "input") == "input":
        before = divide(scale, a) if miss == "over the product" else multiply(a, scale)
        found = products.matmul(before, b)
    else:
        before = products.matmul(a, b)
        found = divide(scale, before) if miss == "over the product" else divide(before, scale)
    # Fused, the scale may meet the other side of the sum.
    reach = np.maximum(a.size @ b.size, b.size.max(-2, keepdims=True))
    found = unknown(found, 4 * reach > p.accumulator.largest)
    return (found, before) if miss == "used twice" else found
