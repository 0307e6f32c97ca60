"""numpy's usual calls without their wrappers, which cost more than the work on a small array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEW = 512


def some(mask: Any) -> bool:
    return bool(np.count_nonzero(mask))


def every(mask: Any) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)


def highest(sizes: Any) -> Any:
    """At least 0, and NaN if any is."""
    if getattr(sizes, "ndim", 0):
        if not sizes.size:
            return 0.0
        sizes = sizes.item(sizes.argmax()) if sizes.size < _FEW else sizes.max()
    return 0.0 if sizes < 0 else sizes


def nonzero_in_rows(values: NDArray[Any]) -> NDArray[np.intp]:
    """Counts along the last axis."""
    return np.add.reduce(values.astype(bool, copy=False), -1, np.intp)


def in_shape(values: Any, shape: tuple[int, ...]) -> NDArray[Any]:
    """Broadcast, and so not to be written to."""
    values = np.asarray(values)
    return values if values.shape == shape else np.broadcast_to(values, shape)
