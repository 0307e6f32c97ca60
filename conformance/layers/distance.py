"""How far one tensor is from another, as a share of the largest value."""

import numpy as np

from conformance.core.dtypes import is_float, widened
from reference.bounds import Array
from reports.format.layers import NOT_FINITE

_MASK = -9_000  # Models mask with −10⁴ or less, which says nothing of the other values' size.


@np.errstate(all="ignore")
def distance(actual: Array, true: Array) -> float:
    """Whole numbers are 0 or 1 apart."""
    if actual.shape != true.shape:
        return NOT_FINITE
    if not (is_float(actual.dtype) and is_float(true.dtype)):
        return float(not np.array_equal(actual, true))
    actual, true = widened(actual), widened(true)
    error = np.abs(actual - true)
    low, high = true.min(initial=0), true.max(initial=0)
    if low > _MASK and np.isfinite(high) and np.isfinite(worst := error.max(initial=0)):
        return float(min(worst / (max(-low, high) or 1), NOT_FINITE))
    finite = np.isfinite(true)
    same = (actual == true) | (np.isnan(actual) & np.isnan(true))
    # A mask hides as well at any size.
    same |= (
        (true <= _MASK)
        & (actual <= _MASK)
        & ((true < -1e8) | (actual < -1e8))
        & (true > _MASK).any()
    )
    size = np.abs(true).max(where=finite & (true > _MASK), initial=0)
    shares = np.where(same, 0, error / np.maximum(np.abs(true), size or 1))
    return float(np.nan_to_num(shares, nan=np.inf).max(initial=0).clip(max=NOT_FINITE))
