from reference.numerics import Array, Definition, Precision, Tracked, Values, integers
from reference.shared.operands import operands, with_multiple


@Definition
def sub(p: Precision, input: Values, other: Values, *, alpha: float = 1) -> Tracked:
    """`input − alpha·other`.

    Domain: the operands broadcast. With integers, alpha is one too.

    Bound: that of `add`.
    """
    a, b = operands(p, input, other)
    return with_multiple(a, -b, alpha)


@sub.for_integers
def _(input: Array, other: Array, *, alpha: float) -> Array:
    a, b = integers.operands(input, other)
    return a - integers.constant("alpha", alpha, a) * b
