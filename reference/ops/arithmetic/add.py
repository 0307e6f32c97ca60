from reference.numerics import Definition, Precision, Tracked, Values
from reference.shared.operands import operands, with_multiple


@Definition
def add(p: Precision, input: Values, other: Values, *, alpha: float = 1) -> Tracked:
    """`input + alpha·other`.

    Domain: the operands broadcast.

    Bound: one rounding. An alpha other than 1 and its product take one each, and the product may
    overflow.
    """
    return with_multiple(*operands(p, input, other), alpha)
