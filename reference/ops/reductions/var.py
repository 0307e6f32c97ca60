from collections.abc import Sequence

import numpy as np

from reference.numerics import Definition, Precision, Tracked, domain, normalising
from reference.numerics.arithmetic import may_vanish
from reference.numerics.named import Values, or_also, or_not_finite, read
from reference.shared.rows import in_float32, reduced


@Definition
def var(
    p: Precision,
    input: Values,
    *,
    dim: int | Sequence[int] | None = None,
    correction: float = 1,
    keepdim: bool = False,
) -> Tracked:
    """`Σ(x − mean)²/max(n − correction, 0)` over the axes `dim`, or over all.

    Domain: any input.

    Bound: two passes or Welford's update, in float32 or wider. `E[x²] − E[x]²` cancels, and does
    not conform. To merge two parts of a row, the update squares the gap between their means. So inf
    and NaN conform too where the square of the row's span, its largest less its least, overflows.
    Equal values with no more elements than the correction give 0/0, or inf if their mean is rounded.
    """
    domain.number("correction", correction)
    x = read(p, "input", input)

    def corrected(by: float) -> Tracked:
        return reduced(in_float32(lambda rows: _variance(rows, by), p), x, dim, keepdim)

    found = corrected(correction)
    if p.values_only or x.value.size > correction * found.value.size:
        return found
    is_alike = np.isnan(found.value) & may_vanish(corrected(0))
    return or_also(found, is_alike, np.inf, "the mean of equal values may be rounded")


def _variance(rows: Tracked, correction: float) -> Tracked:
    count = rows.shape[-1]
    if count > correction or count <= 1:
        return normalising.moments(rows, correction if count else 0)[0]
    # It is inf, or NaN where the deviations are 0 or underflow.
    underflows = may_vanish(normalising.moments(rows)[0])
    return or_not_finite(normalising.moments(rows, correction)[0], underflows)
