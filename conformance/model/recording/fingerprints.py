"""A few sums by which a tensor is known again, however it is reshaped or transposed."""

import numpy as np

from conformance.core.dtypes import is_float
from reference.numerics import Array

Fingerprint = tuple[float, ...]


@np.errstate(all="ignore")
def fingerprint_of(array: object) -> Fingerprint:
    """Its size, and the sums of its magnitudes, squares and values. Empty for no tensor of numbers."""
    if not (isinstance(array, np.ndarray) and (is_float(array.dtype) or array.dtype.kind in "iub")):
        return ()
    # Masks differ.
    values = np.nan_to_num(array.astype(np.float64), posinf=0, neginf=0).clip(-1e4, 1e4)
    sums = np.abs(values).sum(), np.vdot(values, values), values.sum()
    return array.size, *map(float, sums)


def is_among(fingerprint: Fingerprint, known: Array, share: float) -> bool:
    """`known` has a fingerprint in each row. The plain sum may cancel, so it is held to the first."""
    if not fingerprint:
        return True
    _, magnitudes, squares, _ = fingerprint
    slack = share * np.array([0, magnitudes, squares, magnitudes])
    return bool((np.abs(known - fingerprint) <= slack).all(1).any())
