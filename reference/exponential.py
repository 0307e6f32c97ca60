"""What the ops built on eˣ share."""

import numpy as np

from reference.precision import Array, Precision

# Past this, eˣ has overflowed or underflowed in every format, whatever multiplies it.
_WIDEST_EXPONENT = 1500


def exponent_error(p: Precision, x: Array) -> Array:
    """The relative error of eˣ taken as `2^(x·log₂e)`: the constant and the product are rounded."""
    return 2 * p.u_acc * np.fmin(np.abs(x), _WIDEST_EXPONENT)
