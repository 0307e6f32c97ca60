from reference.numerics import Array, Definition, Precision, Tracked, Values, integers
from reference.shared.operands import operands, with_multiple


@Definition
def add(p: Precision, input: Values, other: Values, *, alpha: float = 1) -> Tracked:
    """`input + alpha·other`.

    Domain: the operands broadcast. With integers, alpha is one too.

    Bound: one rounding. An alpha other than 1 and its product take one each, and the product may
    overflow. Integers are exact, and wrap around.
    """
    return with_multiple(*operands(p, input, other), alpha)


@add.for_integers
def _(input: Array, other: Array, *, alpha: float) -> Array:
    a, b = integers.operands(input, other)
    return a + integers.constant("alpha", alpha, a) * b
