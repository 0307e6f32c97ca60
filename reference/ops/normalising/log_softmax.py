from functools import partial

from reference.numerics import Definition, Precision, Tracked, Values, normalising
from reference.shared.rows import over_classes


@Definition
def log_softmax(p: Precision, input: Values, *, dim: int | None = None) -> Tracked:
    """`x − log Σeˣ` along `dim`, which has the default of `softmax`.

    Domain: that of `softmax`.

    Bound: absolute: the roundings of `|x| + |max| + log Σ`. The sum and its logarithm may be kept
    in the dtype. The logarithm of a softmax that has underflowed does not conform.

    Conventions: those of `softmax`.
    """
    return over_classes(partial(normalising.log_softmax, kept=p.u), p, input, dim)
