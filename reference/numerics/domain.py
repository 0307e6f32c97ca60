"""Checks of an op's domain. Each raises a `ValueError` that names the argument."""

import math
import numbers
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics.precision import Array
from reference.numerics.quick import in_shape

T = TypeVar("T")


class Shaped(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...


def require(holds: Any, message: str) -> None:
    if not holds:
        raise ValueError(message)


def one_of(name: str, value: T, *allowed: T) -> T:
    scalar = isinstance(value, str | numbers.Number | np.bool_)
    if not (scalar and value in allowed):
        raise ValueError(f"{name} must be one of {allowed}, not {value!r}")
    return value


def flag(name: str, value: bool) -> bool:
    return bool(one_of(name, value, False, True))


def whole(name: str, value: Any) -> int:
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    require(is_whole, f"{name} must be an integer, not {value!r}")
    return int(value)


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    require(is_real, f"{name} must be a number, not {value!r}")
    require(low <= value <= high, f"{name} must lie in [{low:g}, {high:g}], not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    require(0 < number(name, value) < math.inf, f"{name} must be positive and finite, not {value}")
    return float(value)


def integers(name: str, values: ArrayLike) -> Array:
    array = np.asarray(values)
    require(array.dtype.kind in "iu" or not array.size, f"{name} must hold integers")
    return array.astype(np.int64)


def no_nan(name: str, values: Array) -> None:
    require(not np.isnan(values).any(), f"{name} must not hold NaN")


def has_shape(name: str, values: Shaped, shape: tuple[int, ...]) -> None:
    if values.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {values.shape}")


def has_rank(name: str, values: Shaped, *ranks: int) -> None:
    if len(values.shape) not in ranks:
        wanted = " or ".join(f"{rank}-D" for rank in ranks)
        raise ValueError(f"{name} must be {wanted}, not of shape {values.shape}")


def broadcast(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    try:
        return in_shape(values, shape)
    except ValueError:
        raise ValueError(f"{name} of shape {values.shape} does not broadcast to {shape}") from None


def common_shape(name: str, shape: tuple[int, ...], other: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(shape, other)
    except ValueError:
        raise ValueError(f"{name} does not broadcast: {shape} beside {other}") from None


def axis(name: str, value: Any, rank: int) -> int:
    """Counted from the front. A 0-d array takes 0 and −1."""
    rank = max(rank, 1)
    require(
        -rank <= whole(name, value) < rank, f"{name} must lie in [{-rank}, {rank}), not {value}"
    )
    return int(value) % rank


def axes(name: str, value: Any, rank: int) -> tuple[int, ...]:
    """In rising order. None, and an empty list, stand for all."""
    found = sorted(axis(name, each, rank) for each in ([] if value is None else listed(value)))
    require(len(set(found)) == len(found), f"{name} names an axis twice: {value}")
    return tuple(found if found and rank else range(rank))


def sizes(name: str, value: Any, count: int, least: int = 1) -> tuple[int, ...]:
    """One for each of `count` axes. A single number serves them all."""
    found = [whole(name, each) for each in listed(value)]
    require(len(found) in (1, count), f"{name} must have {count} entries, not {value!r}")
    require(min(found) >= least, f"{name} must be at least {least}, not {value!r}")
    return tuple(found * (count // len(found)))


def listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) or np.ndim(value) else [value]
