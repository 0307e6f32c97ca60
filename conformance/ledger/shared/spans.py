"""Arithmetic on what a faulty kernel may hold at each step.

A bound is symmetric, and one that reaches infinity takes in every number on the way. A span keeps
its two ends, and has NaN and the infinities apart from them.
"""

import itertools
import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from reference.numerics import Answer, Array, Bounded, Precision, quick
from reference.numerics.quick import record

SPECIALS = (np.nan, np.inf, -np.inf)


@record
class Span:
    """Each element is any number from `low` to `high`, or its value in one of `others`.

    Where no number is possible, both ends hold one of the special values that are.
    """

    low: Array
    high: Array
    others: tuple[Array, ...] = ()

    @staticmethod
    def around(*candidates: Any) -> "Span":
        """The smallest span that holds them all."""
        low, high = (np.asarray(reduce(end, candidates)) for end in (np.minimum, np.maximum))
        if quick.every(np.isfinite(low) & np.isfinite(high)):
            return Span(low, high)
        every = np.array([quick.in_shape(each, low.shape) for each in candidates])
        met = np.isnan(low), np.fmax.reduce(every) == np.inf, np.fmin.reduce(every) == -np.inf
        numbers = np.where(np.isfinite(every), every, np.nan)
        none = np.isnan(low := np.fmin.reduce(numbers))
        low, high = (np.where(none, every[0], end) for end in (low, np.fmax.reduce(numbers)))
        pairs = zip(SPECIALS, met, strict=True)
        return Span(low, high, tuple(np.where(at, new, low) for new, at in pairs if quick.some(at)))

    @staticmethod
    def of(answer: Answer) -> "Span":
        """Whatever conforms to an answer."""
        assert isinstance(answer, Bounded)
        candidates = []
        for each in (answer, *answer.alternatives()):
            value = each.value
            # An infinite bound means any number. The root leaves room for products.
            bound = np.fmin(each.bound, np.sqrt(np.finfo(value.dtype).max))
            candidates += [value - bound, value + bound]
            masks = (each.indeterminate | each.overflows, each.overflows, each.overflows)
            pairs = zip(SPECIALS, masks, strict=True)
            candidates += [np.where(at, new, value) for new, at in pairs if quick.some(at)]
        return Span.around(*candidates)

    @property
    def corners(self) -> tuple[Array, ...]:
        return (self.low, self.high, *self.others)

    def may_be(self, special: float) -> Array:
        return np.asarray(reduce(np.logical_or, [_is(corner, special) for corner in self.corners]))

    def map(self, function: Callable[[Array], Array]) -> "Span":
        """Through a function that is monotonic, or that only moves elements."""
        return Span.around(*map(function, self.corners))

    def including(self, special: float, where: Any) -> "Span":
        if not quick.some(where) and np.shape(where) == self.low.shape:
            return self
        return Span.around(*self.corners, np.where(where, special, self.low))

    def loosened(self, relative: Any, absolute: Any = 0.0) -> "Span":
        def moved(end: Array, away: np.ufunc) -> Array:
            new = away(end, relative * np.abs(end) + absolute)
            finite = np.isfinite(new)
            return new if quick.every(finite) else np.where(finite, new, end)

        return Span(moved(self.low, np.subtract), moved(self.high, np.add), self.others)

    def rounded(self, p: Precision, roundings: int = 1, functions: int = 0) -> "Span":
        """After steps that may each round to the dtype, underflow and overflow."""
        underflow = (roundings + functions) * p.tiny * ((self.low != 0) | (self.high != 0))
        found = self.loosened(p.error(roundings, functions), underflow)
        above, below = found.high > p.storage.largest, found.low < -p.storage.largest
        if quick.some(above | below):
            return found.including(np.inf, above).including(-np.inf, below)
        return found

    def __add__(self, other: Any) -> "Span":
        return self._with(np.add, other)

    def __sub__(self, other: Any) -> "Span":
        return self._with(np.subtract, other)

    def __mul__(self, other: Any) -> "Span":
        return self._with(np.multiply, other)

    def __truediv__(self, divisor: Any) -> "Span":
        return self._with(np.divide, divisor)

    def answer(self) -> Bounded:
        size = np.maximum(np.abs(self.low), np.abs(self.high))
        middle, half = self.low / 2 + self.high / 2, self.high / 2 - self.low / 2
        others = [Bounded.exact(other) for other in self.others]
        bound = half + 2 * np.finfo(middle.dtype).eps * size
        return Bounded(middle, size, bound, alternatives=lambda: others)

    def _with(self, operation: Callable[[Any, Any], Array], other: Any) -> "Span":
        corners = other.corners if isinstance(other, Span) else (other,)
        return Span.around(*itertools.starmap(operation, itertools.product(self.corners, corners)))


def _is(values: Array, special: float) -> Array:
    return np.isnan(values) if math.isnan(special) else values == special
