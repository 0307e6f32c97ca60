from reference.bounds import Definition, Precision
from reference.families.rows import scanned
from reference.tracked import sums
from reference.tracked.array import Tracked
from reference.tracked.named import Values, read


@Definition
def cumsum(p: Precision, input: Values, *, dim: int) -> Tracked:
    """The running sum along `dim`.

    Domain: any input.

    Bound: each element is a `sum` of its own terms.
    """
    return scanned(sums.running_total, read(p, "input", input), dim)
