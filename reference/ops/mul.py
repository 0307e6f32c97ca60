from reference.bounds import Definition, Precision
from reference.families.operands import operands
from reference.tracked.arithmetic import multiply
from reference.tracked.array import Tracked
from reference.tracked.named import Values, only_step


@Definition
def mul(p: Precision, input: Values, other: Values) -> Tracked:
    """`input·other`.

    Domain: the operands broadcast.

    Bound: one rounding.
    """
    a, b = operands(p, input, other)
    return only_step(multiply(a, b), a, b)
