from reference.numerics import Array, Definition, Precision, Tracked, Values, integers
from reference.shared.operands import left_over, operands


@Definition
def remainder(p: Precision, input: Values, other: Values) -> Tracked:
    """`a − floor(a/b)·b`, which has the sign of b.

    Domain: the operands broadcast. A zero divisor or an infinite dividend gives NaN. An infinite
    divisor leaves a, or itself where their signs differ. Integers need a divisor other than 0, and
    a quotient that fits.

    Bound: exact where the signs agree, as C's `fmod` is. Where they differ b is added to that, and
    the result may be one ULP off. Rounding the formula's quotient or product can lose every digit,
    and does not conform. Integers are exact.

    Conventions: ONNX's Mod takes floats only with `fmod`, which has the sign of a, until opset 28.
    """
    return left_over(*operands(p, input, other), floored=True)


@remainder.for_integers
def _(input: Array, other: Array) -> Array:
    return integers.left_over(input, other, floored=True)
