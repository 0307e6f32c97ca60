"""Between reals and codes."""

import numpy as np

from reference.numerics import Array, Precision, Tracked
from reference.numerics.arithmetic import cast, divide, multiply
from reference.numerics.named import unknown
from reference.numerics.selections import stepped
from reference.shared.activations import clipped

CODES = Precision.of("float32")  # It holds every code of up to 16 bits.


def quantize(p: Precision, x: Tracked, scale: Tracked, zero: Array, *ends: int) -> Tracked:
    """Near a tie, two codes are right. A kernel may add the zero point before it rounds."""
    steps = divide(cast(x, p), cast(scale, p))
    steps = steps.within(np.where(zero != 0, CODES.u * (steps.size + np.abs(zero)), 0))
    codes = stepped(np.rint, steps)
    codes = codes.but(value=codes.value + zero, p=CODES)
    return unknown(clipped(codes, *ends), np.isnan(codes.value))


def dequantize(p: Precision, codes: Tracked, scale: Tracked, zero: Array) -> Tracked:
    return multiply(cast(codes.but(value=np.asarray(codes.value - zero)), p), cast(scale, p))
