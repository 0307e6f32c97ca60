from collections.abc import Sequence

import numpy as np

from reference.numerics import Definition, Precision, normalising
from reference.numerics.named import Values, picked, read
from reference.numerics.tracked import Tracked, finite
from reference.shared.rows import in_float32, reduced


@Definition
def logsumexp(
    p: Precision, input: Values, *, dim: int | Sequence[int], keepdim: bool = False
) -> Tracked:
    """`log Σeˣ` over the axes `dim`. It is −inf for nothing, and +inf where a term is.

    Domain: any input.

    Bound: `max + log Σ exp(x − max)`. The sum is in float32 or wider, and it and its logarithm may
    be kept in the dtype.
    """

    def step(rows: Tracked) -> Tracked:
        found, top = normalising.logsumexp(rows), rows.value.max(-1, initial=-np.inf)
        found = found.within(2 * p.u * (1 + finite(np.abs(found.value - top))))
        return picked(~np.isposinf(top), found, np.inf)

    return reduced(in_float32(step, p), read(p, "input", input), dim, keepdim)
