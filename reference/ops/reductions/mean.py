from collections.abc import Sequence

from reference.numerics import Definition, Precision, Tracked, Values, read, sums
from reference.numerics.long_sums import ANY_SCALE
from reference.shared.rows import reduced


@Definition
def mean(
    p: Precision, input: Values, *, dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tracked:
    """The mean over the axes `dim`, or over all. The mean of nothing is NaN.

    Domain: any input.

    Bound: that of `sum`, and three roundings for dividing the sum or each term.
    """
    return reduced(_mean, read(p, "input", input), dim, keepdim)


def _mean(rows: Tracked) -> Tracked:
    count = rows.shape[-1]
    return sums.total(rows, count, scales=(*ANY_SCALE, 1 / max(count, 1)))
