from collections.abc import Sequence

from reference.bounds import Definition, Precision
from reference.families.rows import reduced
from reference.tracked.array import Tracked
from reference.tracked.named import (
    Values,
    read,
)
from reference.tracked.sums import total


@Definition
def sum(
    p: Precision, input: Values, *, dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tracked:
    """The sum over the axes `dim`, or over all.

    Domain: any input.

    Bound: a sum in any order, in float32 or wider, rounded once to the dtype.
    """
    return reduced(total, read(p, "input", input), dim, keepdim)
