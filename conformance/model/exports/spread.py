"""How far eager's own runs lie apart: the evidence that a tie or a random draw explains a difference."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from conformance.core.dtypes import widened
from reference.numerics import Array


@dataclass
class Spread:
    """One output over several runs. The arrays cover the runs that have the first one's shape."""

    shapes: set[tuple[int, ...]]
    low: Array
    high: Array
    nan: Array

    @staticmethod
    def of(first: Array) -> "Spread":
        values = _parts(first)
        return Spread({first.shape}, values, values, np.isnan(values))

    def add(self, run: Array) -> None:
        self.shapes.add(run.shape)
        if (values := _parts(run)).shape == self.low.shape:
            self.low, self.high = np.fmin(self.low, values), np.fmax(self.high, values)
            self.nan = self.nan | np.isnan(values)

    def reaches(self, actual: Array, tolerance: float, anywhere: bool = False) -> bool:
        """Whether `actual` could be one more run. A few runs miss the extremes, so ranges are widened.

        A tie moves the same elements each time. A draw can strike `anywhere`, as dropout does.
        """
        if len(self.shapes) > 1:  # The elements no longer line up.
            return self._reaches_shape(actual.shape)
        if actual.shape not in self.shapes:
            return False
        values = _parts(actual)
        with np.errstate(all="ignore"):
            widths = np.nan_to_num(self.high - self.low, nan=0, posinf=0)
            slack = tolerance + (2 * widths.max(initial=0) if anywhere else widths)
            within = (self.low - slack <= values) & (values <= self.high + slack)
        return bool((within | (self.nan & np.isnan(values))).all())

    def _reaches_shape(self, shape: tuple[int, ...]) -> bool:
        alike = [each for each in self.shapes if len(each) == len(shape)]
        return bool(alike) and all(
            2 * min(sizes) - max(sizes) <= size <= 2 * max(sizes) - min(sizes)
            for size, *sizes in zip(shape, *alike, strict=True)
        )


@dataclass(frozen=True)
class Reruns:
    """For each output, its spread over other random draws, and over other ways to break ties."""

    draws: Mapping[str, Spread]
    ties: Mapping[str, Spread]

    def explanation(self, output: str, actual: Array, tolerance: float) -> str:
        if output in self.draws and self.draws[output].reaches(actual, tolerance, anywhere=True):
            return "eager differs as much from one random draw to the next"
        if output in self.ties and self.ties[output].reaches(actual, tolerance):
            return "eager differs as much when a tie, or a near tie, goes the other way"
        return ""


def _parts(array: Array) -> Array:
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag]).astype(np.float64)
    return widened(array).astype(np.float64)
