from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.operands import operands, with_multiple


@Definition
def sub(p: Precision, input: Values, other: Values, *, alpha: float = 1) -> Tracked:
    """`input − alpha·other`.

    Domain: the operands broadcast.

    Bound: that of `add`.
    """
    a, b = operands(p, input, other)
    return with_multiple(a, -b, alpha)
