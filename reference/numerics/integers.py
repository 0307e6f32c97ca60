"""Arithmetic on integers, which are held in their own dtype: float64 loses them past 2⁵³.

One addition, subtraction or product wraps around. No framework says what a longer calculation gives
if it leaves the range, and runtimes differ, so that raises `ValueError`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from reference.numerics import domain
from reference.numerics.precision import Array


def alike(input: Array, other: Array, name: str = "other") -> None:
    domain.require(other.dtype == input.dtype, f"{name} is {other.dtype} beside {input.dtype}")


def operands(input: Array, other: Array) -> tuple[Array, Array]:
    alike(input, other)
    domain.common_shape("other", other.shape, input.shape)
    return input, other


def constant(name: str, value: Any, like: Array) -> Array:
    """An attribute, in the dtype of the input that it meets."""
    ends = np.iinfo(like.dtype)
    domain.number(name, value)
    fits = ends.min <= value <= ends.max and value == int(value)
    domain.require(fits, f"{name} must be a whole number in the range of {like.dtype}, not {value}")
    return np.array(int(value), like.dtype)


def in_range(step: Callable[..., Array], x: Array, *others: Array) -> Array:
    """Wrapped steps give the true result if that fits, and reals tell whether it does."""
    found, rough = step(x, *others), step(*(each.astype(np.float64) for each in (x, *others)))
    found = np.asarray(found).astype(x.dtype)
    fits = np.abs(rough - found) < 2.0 ** (8 * x.itemsize - 1)
    domain.require(fits.all(), f"its result does not fit {x.dtype}")
    return found


def left_over(a: Array, b: Array, floored: bool) -> Array:
    """What a division leaves, with the sign of b if it is `floored`, and else with that of a.

    A processor traps where the quotient does not fit, even if only the remainder is wanted.
    """
    a, b = np.broadcast_arrays(*operands(a, b))
    domain.require(b.all(), "it divides by 0")
    overflows = a.dtype.kind == "i" and ((a == np.iinfo(a.dtype).min) & (b == -1)).any()
    domain.require(not overflows, f"its quotient does not fit {a.dtype}")
    return np.mod(a, b) if floored else np.fmod(a, b)
