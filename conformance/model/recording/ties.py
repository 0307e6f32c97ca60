"""How far eager's own runs lie apart: the evidence that a tie explains a difference."""

from dataclasses import dataclass

import numpy as np

from conformance.core.values import flattened
from reference.numerics import Array


@dataclass
class TieRange:
    """One output over runs that break ties in different ways.

    The arrays cover the runs that have the first one's shape.
    """

    shapes: set[tuple[int, ...]]
    low: Array
    high: Array
    nan: Array

    @staticmethod
    def of(first: Array) -> "TieRange":
        values = flattened(first).astype(np.float64)
        return TieRange({first.shape}, values, values, np.isnan(values))

    def add(self, run: Array) -> None:
        self.shapes.add(run.shape)
        if (values := flattened(run).astype(np.float64)).shape == self.low.shape:
            self.low, self.high = np.fmin(self.low, values), np.fmax(self.high, values)
            self.nan = self.nan | np.isnan(values)

    def reaches(self, actual: Array, tolerance: float) -> bool:
        """Whether `actual` could be one more run. A few runs miss the extremes, so ranges are widened."""
        if len(self.shapes) > 1:  # The elements no longer line up.
            return self._reaches_shape(actual.shape)
        if actual.shape not in self.shapes:
            return False
        values = flattened(actual).astype(np.float64)
        with np.errstate(all="ignore"):
            slack = tolerance + np.nan_to_num(self.high - self.low, nan=0, posinf=0)
            within = (self.low - slack <= values) & (values <= self.high + slack)
        return bool((within | (self.nan & np.isnan(values))).all())

    def _reaches_shape(self, shape: tuple[int, ...]) -> bool:
        alike = [each for each in self.shapes if len(each) == len(shape)]
        return bool(alike) and all(
            2 * min(sizes) - max(sizes) <= size <= 2 * max(sizes) - min(sizes)
            for size, *sizes in zip(shape, *alike, strict=True)
        )
