from collections.abc import Sequence

from reference.bounds import Definition, Precision
from reference.families.rows import reduced
from reference.tracked import sums
from reference.tracked.array import Tracked
from reference.tracked.named import (
    Values,
    read,
)


@Definition
def mean(
    p: Precision, input: Values, *, dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tracked:
    """The mean over the axes `dim`, or over all. The mean of nothing is NaN.

    Domain: any input.

    Bound: that of `sum`, and three roundings for dividing the sum or each term.
    """
    return reduced(sums.mean, read(p, "input", input), dim, keepdim)
