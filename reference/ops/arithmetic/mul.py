import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, integers
from reference.numerics.arithmetic import multiply
from reference.numerics.named import Values, only_step
from reference.shared.operands import operands


@Definition
def mul(p: Precision, input: Values, other: Values) -> Tracked:
    """`input·other`.

    Domain: the operands broadcast.

    Bound: one rounding. Integers are exact, and wrap around.
    """
    a, b = operands(p, input, other)
    return only_step(multiply(a, b), a, b)


@mul.for_integers
def _(input: Array, other: Array) -> Array:
    return np.multiply(*integers.operands(input, other))
