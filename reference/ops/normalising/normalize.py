import math
from collections.abc import Sequence
from functools import partial

from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import divide
from reference.numerics.named import Values, narrowed, read, wide
from reference.numerics.selections import maximum
from reference.shared.norms import length
from reference.shared.rows import ordered, reduced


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
    norm = reduced(partial(length, order=p), abs(x), dim, keepdim=True)
    below = maximum(norm, domain.number("eps", eps, 0))
    return narrowed(divide(x, below.within(precision.u * below.size)), precision)
