import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain, integers
from reference.numerics.arithmetic import divide
from reference.numerics.named import Values, only_step
from reference.shared.operands import operands, whole_quotient


@Definition
def div(p: Precision, input: Values, other: Values, *, rounding_mode: str | None = None) -> Tracked:
    """`input/other`, or its floor, or with trunc its whole part.

    Domain: the operands broadcast. Integers need a rounding mode, a divisor other than 0, and a
    quotient that fits.

    Bound: a kernel may multiply by a reciprocal that is one ULP off. A quotient that close to a
    whole number may be taken for it, but a division that leaves nothing over must come out exactly.
    Over an infinity of the other sign, the floor is −1, and 0 conforms too.
    The floor of an infinity may be NaN. Integers are exact.

    Conventions: ONNX's Div truncates integers, and has no rounding mode for floats.
    """
    a, b = operands(p, input, other)
    if rounding_mode is None:
        return only_step(divide(a, b), a, b, where=b.value == 0)
    floor = domain.one_of("rounding_mode", rounding_mode, "trunc", "floor") == "floor"
    return whole_quotient(a, b, np.floor if floor else np.trunc)


@div.for_integers
def _(input: Array, other: Array, *, rounding_mode: str | None) -> Array:
    domain.require(rounding_mode, "integers need a rounding_mode, trunc or floor")
    floored = domain.one_of("rounding_mode", rounding_mode, "trunc", "floor") == "floor"
    left = integers.left_over(input, other, floored=False)
    return (input if floored else input - left) // other
