import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from reference.numerics import Definition, Precision, domain
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.functions import FUNCTIONS, power
from reference.numerics.named import Values, narrowed, read, wide
from reference.numerics.selections import largest, maximum
from reference.numerics.sums import total
from reference.numerics.tracked import Tracked
from reference.shared.rows import not_empty, ordered, reduced


@Definition
def normalize(
    precision: Precision,
    input: Values,
    *,
    p: float = 2.0,
    dim: int | Sequence[int] = 1,
    eps: float = 1e-12,
) -> Tracked:
    """`x/max(‖x‖, eps)`, with the p-norm over the axes `dim`.

    Domain: p is positive, and may be infinite; then the axes are not empty and hold no NaN. eps is
    not negative.

    Bound: the steps are in float32 or wider, and the norm may lose its last digits to the dtype,
    but not its range. Where the powers overflow, any result conforms.

    Conventions: ONNX's LpNormalization has no eps, and only p = 1 and 2.
    """
    domain.require(domain.number("p", p) > 0, f"p must be positive, not {p}")
    x = ordered(wide(precision), input) if p == math.inf else read(wide(precision), "input", input)
    norm = reduced(partial(_norm, order=p), abs(x), dim, keepdim=True)
    below = maximum(norm, domain.number("eps", eps, 0))
    return narrowed(divide(x, below.within(precision.u * below.size)), precision)


def _norm(sizes: Tracked, order: float) -> Tracked:
    if order == math.inf:
        return largest(not_empty(sizes), -1)
    if order == 1:
        return total(sizes)
    if order == 2:
        return FUNCTIONS["sqrt"](_not_negative(total(multiply(sizes, sizes))))
    root = Tracked.constant(sizes.p, 1 / sizes.p.work(order))
    return power(_not_negative(total(power(sizes, order))), root)


def _not_negative(x: Tracked) -> Tracked:
    """A sum of powers may underflow to 0, and no further."""
    cap = np.where(np.isinf(x.likely), np.inf, x.size)
    return replace(x, radius=np.fmin(x.radius, cap), likely=np.fmin(x.likely, cap))
