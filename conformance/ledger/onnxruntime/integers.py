"""An order of int64 that reads the low half of each with a sign."""

import numpy as np

from conformance.ledger.observed import Observed
from reference.numerics import Array, domain

_SIGN_OF_LOW = 1 << 31


def orders_low_halves_with_a_sign(seen: Observed) -> Array | bool:
    """The backend's value is what that order gives. A maximum mixes it with the right order, so there
    it is any element with the true high half, if one of those differs from the true value in that sign.
    """
    if seen.measured is None or seen.actual is None:
        return False
    x, attrs, true = seen.input(), seen.case.attrs, seen.measured.value
    if seen.case.op.name != "amax":
        low, high = (0, None) if seen.case.op.name == "relu" else (attrs["min"], attrs["max"])
        low, high = (each if each is None else each ^ _SIGN_OF_LOW for each in (low, high))
        return np.asarray(seen.actual == np.clip(x ^ _SIGN_OF_LOW, low, high) ^ _SIGN_OF_LOW)
    axes = domain.axes("dim", attrs["dim"], x.ndim)
    top = x.max(axes, keepdims=True)
    is_misread = (x >> 31 == (top >> 31) ^ 1).any(axes)
    is_taken = ((x == seen.actual.reshape(top.shape)) & (x >> 32 == top >> 32)).any(axes)
    return np.reshape(is_misread & is_taken, np.shape(true))
