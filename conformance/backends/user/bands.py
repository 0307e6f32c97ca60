"""Poisoned memory around an array and in its gaps. A write there shows, and a read spoils the result."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from conformance.core.dtypes import rounded
from reference.numerics import Array

# No one value shows every read: a maximum passes over NaN, and a product with 0 hides a number.
POISONS = ("nan", "high", "low")
HARMLESS = "zero"
WROTE_OUTSIDE = "it wrote outside"
_REALS = {"nan": math.nan, "high": 3e4, "low": -3e4}
_WHOLE_NUMBERS = {"nan": 77, "high": 2, "low": 33}  # As indices, they stay inside a band.
_ROWS_AFTER = 128  # As many as a block that is not masked may reach.
_LEAST_BYTES, _MOST_BYTES = 8 << 10, 1 << 20
_ALIGNMENT = 512  # Bytes, as on CUDA.
_SURE_ALIGNMENT = 16  # Every allocator gives as much, so an array that lacks it does so on purpose.


@dataclass(frozen=True)
class Bands:
    """In elements: the band `before` the array, the `offset` that misaligns it, and the band `after`."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    steps: tuple[int, ...]
    before: int
    offset: int
    after: int

    @staticmethod
    def of(
        dtype: np.dtype[Any], shape: Sequence[int], steps: Sequence[int], offset: int = 0
    ) -> "Bands":
        def band(rows: int) -> int:
            row = max((step for step, n in zip(steps, shape, strict=True) if n > 1), default=1)
            size = min(max(rows * row * dtype.itemsize, _LEAST_BYTES), _MOST_BYTES)
            return math.ceil(size / _ALIGNMENT) * _ALIGNMENT // dtype.itemsize

        return Bands(dtype, tuple(shape), tuple(steps), band(1), offset, band(_ROWS_AFTER))

    @staticmethod
    def around(array: Array) -> "Bands | None":
        """They keep its strides and its misalignment. Some arrays can have none."""
        size = array.itemsize
        if not array.size or array.dtype.hasobject or size > 8 or min(array.strides, default=0) < 0:
            return None
        steps = [stride // size for stride in array.strides]
        return Bands.of(
            array.dtype, array.shape, steps, array.ctypes.data % _SURE_ALIGNMENT // size
        )

    @property
    def start(self) -> int:
        return self.before + self.offset

    @property
    def end(self) -> int:
        pairs = zip(self.shape, self.steps, strict=True)
        return self.start + 1 + sum((size - 1) * step for size, step in pairs)

    def memory(self, values: Array | None, poison: int) -> Array:
        """The bits of all of it. Without values, the array's own elements are poisoned too."""
        found = np.full(self.end + self.after, poison, f"u{self.dtype.itemsize}")
        if values is not None:
            self.inside(found)[...] = values.view(found.dtype)
        return found

    def inside(self, memory: Array) -> Array:
        return as_strided(
            memory[self.start :], self.shape, [n * memory.itemsize for n in self.steps]
        )

    def breach(self, memory: Array, poison: int, name: str) -> str:
        """Where the poison is gone, in words, or nothing."""
        written = memory != poison
        self.inside(written)[...] = False
        if not written.any():
            return ""
        places = np.flatnonzero(written)
        counts = {
            "before its start": np.count_nonzero(places < self.start),
            "in its gaps": np.count_nonzero((self.start <= places) & (places < self.end)),
            "past its end": np.count_nonzero(places >= self.end),
        }
        where = (
            f"{n:,} element{'' if n == 1 else 's'} {place}" for place, n in counts.items() if n
        )
        return f"{WROTE_OUTSIDE} {name}: {', '.join(where)}"


def between_bands(
    function: Callable[[dict[str, Array]], Any], arrays: Mapping[str, Array]
) -> tuple[Any, str]:
    """Its result on copies of the arrays, and where it wrote outside one. Its writes inside them are
    copied back.
    """
    copies, guards = dict(arrays), {}
    for number, (name, array) in enumerate(arrays.items()):
        if bands := Bands.around(array):
            poison = poison_bits(array.dtype, POISONS[0], number)
            memory = bands.memory(array, poison)
            copies[name], guards[name] = (
                bands.inside(memory).view(array.dtype),
                (bands, memory, poison),
            )
    result, breaches = function(dict(copies)), []
    for name, (bands, memory, poison) in guards.items():
        arrays[name][...] = bands.inside(memory).view(bands.dtype)
        is_reshaped = copies[name].shape != bands.shape
        breaches.append(
            f"{name} was changed" if is_reshaped else bands.breach(memory, poison, name)
        )
    return result, next(filter(None, breaches), "")


@functools.cache
def poison_bits(dtype: np.dtype[Any], poison: str, number: int) -> int:
    """Arrays of another `number` get other bits, so that a copy from one band to another shows."""
    mark = number % 32
    if poison == HARMLESS:
        return 0
    if dtype.kind == "b":
        return int(poison != "high")
    if dtype.kind in "iu":
        return _WHOLE_NUMBERS[poison] + mark
    if poison == "nan" and dtype.itemsize > 1:
        return _bits(math.inf, dtype) + 1 + mark  # It signals, so that any arithmetic changes it.
    return _bits(_REALS[poison] * (1 + mark / 32), dtype)


def _bits(value: float, dtype: np.dtype[Any]) -> int:
    return int(rounded(value, dtype.name).view(f"u{dtype.itemsize}"))
