"""A few sums by which a tensor is known again, however it is reshaped or transposed."""

import numpy as np

from conformance.core.dtypes import is_float, widened
from reference.numerics import Array

Fingerprint = tuple[float, ...]


@np.errstate(all="ignore")
def _of_reals(array: Array) -> Fingerprint:
    """Empty for a tensor of whole numbers."""
    if not is_float(array.dtype):
        return ()
    values = np.nan_to_num(widened(array), posinf=0, neginf=0).clip(-1e4, 1e4)  # Masks differ.
    return (
        array.size,
        float(np.abs(values).sum()),
        float(np.vdot(values, values)),
        float(values.sum()),
    )


def is_among(fingerprint: Fingerprint, known: Array, share: float) -> bool:
    """`known` has a fingerprint in each row. The plain sum may cancel, so it is held to the first."""
    if not fingerprint:
        return True
    return bool(
        (
            np.abs(known - fingerprint)
            <= share * np.array([0, fingerprint[1], fingerprint[2], fingerprint[1]])
        )
        .all(1)
        .any()
    )
