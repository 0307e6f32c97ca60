import math

import numpy as np

from reference.numerics import Definition, Precision, Tracked, Values, domain, products, read
from reference.numerics.arithmetic import add


@Definition
def linear(p: Precision, input: Values, weight: Values, bias: Values | None = None) -> Tracked:
    """`x·weightᵀ + bias`.

    Domain: input is `(…, K)`, and weight `(O, K)` or `(K,)`. bias broadcasts to the result.

    Bound: that of `matmul`. The bias is one more term, or is added to the rounded product.
    """
    x, w = read(p, "input", input), read(p, "weight", weight)
    domain.has_rank("weight", w, 1, 2)
    domain.require(
        x.shape[-1:] == w.shape[-1:], f"input must end in {w.shape[-1]} features, not be {x.shape}"
    )
    rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
    found = products.matmul(rows, w.moved(lambda array: np.atleast_2d(array).T))
    found = found.reshape(*x.shape[:-1], *w.shape[:-1])
    if bias is None:
        return found
    b = read(p, "bias", bias)
    domain.broadcast("bias", b.value, found.shape)
    return add(found, b)
