"""What the elementwise functions share."""

from dataclasses import replace

import numpy as np

from reference.numerics import Bounded
from reference.numerics.precision import Array, Precision

# Past this, eˣ has overflowed or underflowed in every format, whatever multiplies it.
_WIDEST_EXPONENT = 1500


def exponent_error(p: Precision, x: Array) -> Array:
    """The relative error of eˣ taken as `2^(x·log₂e)`: the constant and the product are rounded."""
    return 2 * p.u_acc * np.fmin(np.abs(x), _WIDEST_EXPONENT)


def or_passed_through(p: Precision, found: Bounded, x: Array) -> Bounded:
    """Also accepts a subnormal x itself, which a processor that reads it as zero may compare and copy."""

    def copied() -> list[Bounded]:
        return [Bounded.exact(np.where(np.abs(x) < p.flush, x, found.value))]

    return replace(found, alternatives=copied, leeway="a comparison may read a subnormal as 0")
