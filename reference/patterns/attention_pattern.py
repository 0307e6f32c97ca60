import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Definition, Precision, Tracked, Values, domain, products, read
from reference.numerics.arithmetic import add, divide
from reference.ops.normalising.softmax import softmax
from reference.ops.products.linear import linear
from reference.patterns.constants import table
from reference.patterns.layer_norm_pattern import normalised

MISSES = ("none", "scale", "axis", "mask value", "used twice")
HEADS, DEPTH = 2, 4
WIDTH = HEADS * DEPTH


def weights_of(part: int) -> tuple[Array, Array]:
    """Of the query, the key, the value or the output."""
    return table(WIDTH, WIDTH, start=70 * part) / 2, table(WIDTH, start=11 * part)


@Definition
def attention_pattern(
    p: Precision, input: Values, mask: ArrayLike, *, miss: str = "none"
) -> Tracked | tuple[Tracked, Tracked]:
    """A block of BERT, node by node: a layer norm, three projections, two heads of attention under
    a mask of −10,000, a projection and the residual sum. A `miss` changes one thing: the scores are
    divided by 3 and not 2, the softmax is over queries and keys together, the mask is −1, or the
    weights are a second output.

    Domain: input is `(N, L, 8)`, and mask `(N, L)` of zeros and ones.

    Bound: those of its steps, carried through each other.
    """
    x, seen = read(p, "input", input), domain.integers("mask", mask)
    domain.one_of("miss", miss, *MISSES)
    domain.has_rank("input", x, 3)
    domain.has_shape("input", x, (*seen.shape, WIDTH))
    domain.require(np.isin(seen, (0, 1)).all(), "mask must hold zeros and ones")
    return attended(p, normalised(p, x, centred=True, miss="none")[0], seen, miss)


def attended(p: Precision, x: Tracked, seen: Array, miss: str) -> Tracked | tuple[Tracked, Tracked]:
    """What follows the norm."""

    def projected(rows: Tracked, part: int) -> Tracked:
        weight, bias = weights_of(part)
        return linear.formula(p, rows, weight.T, bias)

    q, k, v = (
        projected(x, part)
        .reshape(*seen.shape, HEADS, DEPTH)
        .moved(lambda array: array.swapaxes(1, 2))
        for part in range(3)
    )
    scores = divide(
        products.matmul(q, k.moved(lambda array: array.mT)), 3 if miss == "scale" else 2
    )
    bias = Tracked.constant(
        p, (seen[:, None, None, :] - 1.0) * (1 if miss == "mask value" else 10_000)
    )
    rows = (*scores.shape[:2], seen.shape[1] ** 2) if miss == "axis" else scores.shape
    weights = softmax.formula(p, add(scores, bias).reshape(*rows), dim=-1).reshape(*scores.shape)
    mixed = products.matmul(weights, v).moved(lambda array: array.swapaxes(1, 2)).reshape(*x.shape)
    found = add(projected(mixed, 3), x)
    return (found, weights) if miss == "used twice" else found
