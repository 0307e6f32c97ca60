from reference.bounds import Definition, Precision
from reference.families.operands import operands, with_multiple
from reference.tracked.array import Tracked
from reference.tracked.named import Values


@Definition
def sub(p: Precision, input: Values, other: Values, *, alpha: float = 1) -> Tracked:
    """`input − alpha·other`.

    Domain: the operands broadcast.

    Bound: that of `add`.
    """
    a, b = operands(p, input, other)
    return with_multiple(a, -b, alpha)
