import numpy as np

from reference.numerics import Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import divide
from reference.numerics.named import Values, only_step
from reference.shared.operands import operands, whole_quotient


@Definition
def div(p: Precision, input: Values, other: Values, *, rounding_mode: str | None = None) -> Tracked:
    """`input/other`, or its floor, or with trunc its whole part.

    Domain: the operands broadcast.

    Bound: a kernel may multiply by a reciprocal that is one ULP off. A quotient that close to a
    whole number may be taken for it, but a division that leaves nothing over must come out exactly.
    Over an infinity of the other sign, the floor is −1, and 0 conforms too.
    The floor of an infinity may be NaN.
    """
    a, b = operands(p, input, other)
    if rounding_mode is None:
        return only_step(divide(a, b), a, b, where=b.value == 0)
    floor = domain.one_of("rounding_mode", rounding_mode, "trunc", "floor") == "floor"
    return whole_quotient(a, b, np.floor if floor else np.trunc)
