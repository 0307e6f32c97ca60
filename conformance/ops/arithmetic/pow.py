import numpy as np

import reference
from conformance.inputs import integers
from conformance.inputs.draw import Draw
from conformance.ops import forms_in
from conformance.ops.arithmetic import binary_op
from reference.numerics import Array

# Kernels have a path of their own for most of these.
_USUAL = (2.0, 3.0, 0.5, -0.5, -1.0, -2.0, 0.0, 1.0, 1.5, 7.0, -3.0)


def _values(draw: Draw) -> tuple[Array, Array]:
    base, exponent = draw.reals("input"), draw.reals("exponent")
    style = draw.choice(("usual", "usual", "positive base", "positive base", "any"))
    if style == "usual":
        draw.note("ties and exact values")
        exponent = draw.rng.choice(_USUAL, exponent.shape)
    return np.abs(base) if style == "positive base" else base, exponent


OP = binary_op(
    reference.pow,
    forms_in("arithmetic", "graph", "te", pytorch="torch"),
    ["Pow"],
    values=_values,
    integer_values=integers.power,
)
