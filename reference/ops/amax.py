from collections.abc import Sequence

from reference.bounds import Definition, Precision
from reference.families.activations import or_as_it_is
from reference.families.rows import not_empty, ordered, reduced
from reference.tracked.array import Tracked
from reference.tracked.named import (
    Values,
)
from reference.tracked.selections import largest


@Definition
def amax(
    p: Precision, input: Values, *, dim: int | Sequence[int] = (), keepdim: bool = False
) -> Tracked:
    """The largest element over the axes `dim`, or over all.

    Domain: no NaN, and those axes are not empty.

    Bound: exact.
    """
    found = reduced(lambda rows: largest(not_empty(rows), -1), ordered(p, input), dim, keepdim)
    return or_as_it_is(found, found)
