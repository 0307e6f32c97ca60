"""Usual calls without their wrappers, which cost more than the work on a small array."""

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

import numpy as np
from numpy._core.multiarray import count_nonzero
from numpy.typing import NDArray

T = TypeVar("T")

_FEW = 512


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def record(kind: type[T]) -> type[T]:
    """A dataclass that is made for every case. It is frozen for the type checker alone, since a really
    frozen one takes four times as long to make.
    """
    return dataclass(eq=False)(kind)


def some(mask: Any) -> bool:
    return bool(count_nonzero(mask))


def every(mask: Any) -> bool:
    return bool(count_nonzero(mask) == mask.size)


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
