from functools import partial

from reference.bounds import Definition, Precision
from reference.families.rows import over_classes
from reference.tracked import normalising
from reference.tracked.array import Tracked
from reference.tracked.named import (
    Values,
)


@Definition
def log_softmax(p: Precision, input: Values, *, dim: int | None = None) -> Tracked:
    """`x − log Σeˣ` along `dim`, which has the default of `softmax`.

    Domain: that of `softmax`.

    Bound: absolute: the roundings of `|x| + |max| + log Σ`. The sum and its logarithm may be kept
    in the dtype. The logarithm of a softmax that has underflowed does not conform.

    Conventions: those of `softmax`.
    """
    return over_classes(partial(normalising.log_softmax, kept=p.u), p, input, dim)
