from reference.numerics import Definition, Precision, Tracked, Values, read, sums
from reference.shared.rows import scanned


@Definition
def cumsum(p: Precision, input: Values, *, dim: int) -> Tracked:
    """The running sum along `dim`.

    Domain: any input.

    Bound: each element is a `sum` of its own terms.
    """
    return scanned(sums.running_total, read(p, "input", input), dim)
