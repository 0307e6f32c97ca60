"""Random choices, shapes and values, with what is on a boundary far more often than chance has it."""

import math
import random
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from conformance.core.dtypes import FLOATS, numpy_dtype, rounded
from reference.numerics import Array

T = TypeVar("T")
Shape = tuple[int, ...]

_SIZES = (1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 6, 8)
_MOST_ELEMENTS = 160
# Where activations bend and roundings tie.
_LANDMARKS = (0, 0, 0, 0, 1, -1, 0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 2, -2, 3, -3, 6, 7.25, -7.25)
_USUAL = (2, 2, 0.5, 3, 4, 0.25, 1.5, 6, 0.1, 0.7, -2, -2, -0.5, -3, -1.5, -0.3)
_NEUTRAL = (0, 1, 1, -1)
_NEARLY_NEUTRAL = (1e-9, -1e-9, 1e-6, 1e-12, 1.00001, 0.99999, 1.001, 1.000005)
_EXTREME = (1e4, -1e4, 1e-4, 255, 300, 1e8, 1e20, -1e20, 1e-20, 70000)


class Draws:
    """`oddness` scales how often a setting leaves its default, so that some graphs are all usual."""

    def __init__(self, seed: int) -> None:
        self.random, self.arrays = random.Random(seed), np.random.default_rng(seed)
        self.oddness = self.pick(0.5, 1.0, 1.3, 1.7)

    def chance(self, share: float) -> bool:
        return self.random.random() < share

    def odd(self, share: float = 0.3) -> bool:
        return self.chance(share * self.oddness)

    def pick(self, *options: T) -> T:
        return self.random.choice(options)

    def rarely(self, *options: T, share: float = 0.3) -> T | None:
        """None leaves a setting out."""
        return self.pick(*options) if self.odd(share) else None

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return self.random.sample(items, len(items))

    def shape(self, rank: int) -> Shape:
        """With equal sizes, a mix-up of axes passes every check of shapes."""
        if self.chance(0.25):
            return (
                self.pick(2, 3, 3, 4) if rank < 4 else self.pick(2, 3) if rank < 5 else 2,
            ) * rank
        sizes = [self.pick(*_SIZES) for _ in range(rank)]
        if rank and math.prod(sizes) < 4 and self.chance(0.8):
            sizes[self.random.randrange(rank)] = self.pick(4, 5, 6, 8)
        while math.prod(sizes) > _MOST_ELEMENTS:
            sizes[sizes.index(max(sizes))] //= 2
        if rank and self.chance(0.006):
            sizes[self.random.randrange(rank)] = 0
        return tuple(sizes)

    def within(self, shape: Shape) -> Shape:
        """One that broadcasts to it."""
        rank = len(shape)
        if not rank or self.chance(0.3):
            return self.pick((), (), (1,) * self.between(0, rank))
        axis = self.random.randrange(rank)
        along = (shape[axis], *[1] * (rank - 1 - axis))
        some = tuple(self.pick(1, size) for size in shape)
        return self.pick(shape, shape, shape[-1:], along, (1,) * axis + along, some, shape[axis:])

    def beyond(self, shape: Shape) -> Shape:
        """One that makes it grow."""
        if 1 in shape and self.chance(0.5):
            return tuple(self.pick(2, 3) if size == 1 else self.pick(1, size) for size in shape)
        return (self.pick(1, 1, 2, 3), *self.pick((1,) * len(shape), (1,) * len(shape), shape))

    def beside(self, shape: Shape) -> Shape:
        return self.beyond(shape) if self.odd(0.12) else self.within(shape)

    def data(self, shape: Shape, dtype: str) -> Array:
        """What an input holds."""
        if dtype == "bool":
            return np.asarray(self.arrays.random(shape) < 0.5)
        if dtype not in FLOATS:
            return self._whole(shape, dtype)
        values = self.arrays.standard_normal(shape) * self.pick(1, 2, 2, 3, 3, 5, 5, 0.01, 40)
        if self.chance(0.12):
            values = values * 10.0 ** self.arrays.integers(-6, 3, shape)
        if self.chance(0.7):
            marks = np.take(_LANDMARKS, self.arrays.integers(len(_LANDMARKS), size=shape))
            values = np.where(self.arrays.random(shape) < 0.35, marks, values)
        if values.size > 3 and self.chance(0.15):  # So that the largest and the smallest are tied.
            values = self.arrays.choice(np.ravel(values)[:3], shape)
        return rounded(values, dtype)

    def weights(self, shape: Shape, dtype: str) -> Array:
        """Of both signs, and none near 0."""
        if dtype == "bool":
            return self.data(shape, dtype)
        signs = 1 if dtype.startswith("u") else self.arrays.integers(2, size=shape) * 2 - 1
        low, high = (0.2, 1.8) if dtype in FLOATS else (1, 6)
        return rounded(self.arrays.uniform(low, high, shape) * signs, dtype)

    def number(self, dtype: str) -> float:
        if dtype == "bool":
            return self.pick(0, 1)
        if dtype not in FLOATS:
            whole = self.pick(0, 1, 1, 2, 2, 3, 3, 4, 5, 7, 8, -1, -2, -3, -4)
            return abs(whole) if dtype.startswith("u") else whole
        kinds = (_USUAL, _NEUTRAL, _NEARLY_NEUTRAL, _EXTREME)
        found = self.pick(*self.random.choices(kinds, (14, 3, 1.5, 1))[0])
        return found if dtype != "float16" or abs(found) < 1e3 else math.copysign(300, found)

    def constant_values(self, shape: Shape, dtype: str) -> Array:
        """One number throughout, or nearly so, or one for each element."""
        if math.prod(shape) > 1 and self.chance(0.7):
            return self.weights(shape, dtype)
        values = np.full(shape, self.number(dtype), float)
        if values.size > 1 and self.chance(0.3):
            values.flat[self.between(1, values.size - 1)] = self.number(dtype)
        return rounded(values, dtype)

    def _whole(self, shape: Shape, dtype: str) -> Array:
        """At times past what a narrower integer, a float32 or a float64 holds."""
        limits = np.iinfo(numpy_dtype(dtype))
        reach = min(self.pick(4, 9, 9, 9, 30, 30, 300, 2**26, 2**26, 2**36, 2**55), limits.max)
        if limits.bits == 32:
            reach = min(reach, 2**27)
        values = self.arrays.integers(-reach if limits.min else 0, reach, shape, endpoint=True)
        small = self.arrays.integers(-3 if limits.min else 0, 4, shape)
        return rounded(np.where(self.arrays.random(shape) < 0.3, small, values), dtype)
