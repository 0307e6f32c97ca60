from reference.numerics import (
    Array,
    Definition,
    Precision,
    Tracked,
    Values,
    domain,
    integers,
    read,
    sums,
)
from reference.shared.rows import scanned


@Definition
def cumsum(p: Precision, input: Values, *, dim: int) -> Tracked:
    """The running sum along `dim`.

    Domain: any input. Each sum of integers fits their dtype.

    Bound: each element is a `sum` of its own terms.
    """
    return scanned(sums.running_total, read(p, "input", input), dim)


@cumsum.for_integers
def _(input: Array, *, dim: int) -> Array:
    axis = domain.axis("dim", dim, input.ndim)
    return integers.in_range(lambda x: x.cumsum(axis), input).reshape(input.shape)
