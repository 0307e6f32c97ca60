from reference.numerics import Definition, Precision, Tracked
from reference.numerics.arithmetic import multiply
from reference.numerics.named import Values, only_step
from reference.shared.operands import operands


@Definition
def mul(p: Precision, input: Values, other: Values) -> Tracked:
    """`input·other`.

    Domain: the operands broadcast.

    Bound: one rounding.
    """
    a, b = operands(p, input, other)
    return only_step(multiply(a, b), a, b)
