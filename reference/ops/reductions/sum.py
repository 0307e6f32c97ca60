from collections.abc import Sequence

from reference.numerics import Definition, Precision, Tracked, Values, read
from reference.numerics.sums import total
from reference.shared.rows import reduced


@Definition
def sum(
    p: Precision, input: Values, *, dim: int | Sequence[int] | None = None, keepdim: bool = False
) -> Tracked:
    """The sum over the axes `dim`, or over all.

    Domain: any input.

    Bound: a sum in any order, in float32 or wider, rounded once to the dtype.
    """
    return reduced(total, read(p, "input", input), dim, keepdim)
