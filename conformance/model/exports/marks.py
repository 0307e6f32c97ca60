"""A few sums by which a tensor is known again, however it is reshaped or transposed."""

import numpy as np

from conformance.core.dtypes import is_float, widened
from reference.numerics import Array

Mark = tuple[float, ...]


@np.errstate(all="ignore")
def mark_of(array: Array) -> Mark:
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


def is_among(mark: Mark, known: Array, share: float) -> bool:
    """`known` has a mark in each row. The plain sum may cancel, so it is held to the first."""
    if not mark:
        return True
    return bool(
        (np.abs(known - mark) <= share * np.array([0, mark[1], mark[2], mark[1]])).all(1).any()
    )
