"""Where RoiAlign samples along one axis of one box, and with what weights."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from reference import domain
from reference.precision import Array, Precision

_MOST_SAMPLES = 1 << 16
_MOST_RUNS = 4


@dataclass(frozen=True)
class Samples:
    """Bilinear weights as (bins, samples in a bin, pixels), over the pixels in `window`.

    `upper` is the most that each weight can be once the sample's position is rounded. `touched`
    marks the pixels that a kernel may read, if only to multiply them by 0.
    """

    weights: Array
    upper: Array
    touched: Array
    window: slice


@dataclass(frozen=True)
class Span:
    """One axis of a box in pixels. `drift` is how far rounding can move a position along it."""

    p: Precision
    start: np.floating
    size: np.floating
    drift: float
    exact: bool
    least: int

    @staticmethod
    def of(
        p: Precision, low: np.floating, high: np.floating, scale: float, aligned: bool
    ) -> "Span":
        """Each end takes three roundings (the scale, the product, the shift), which reach a position
        unmagnified. The size, the bin and the steps add six on the size, and the sums two more.
        """
        first, last, shift = low * scale, high * scale, 0.5 * aligned
        least = 0 if aligned else 1
        steps = np.array([scale, first, last, first - shift, last - shift, last - first], p.work)
        drift = 12 * p.u_acc * float(abs(first) + abs(last) + 1)
        exact = bool(p.accumulator.holds(steps).all())
        return Span(p, first - shift, last - first, drift, exact, least)

    def positions(self, bins: int, count: int) -> Array:
        steps = np.arange(bins * count, dtype=self.p.work) + 0.5
        return self.start + steps * max(self.size, self.least) / (bins * count)

    def counts(self, bins: int, ratio: int) -> list[int]:
        """Samples in a bin: the true number first, then those that rounding can give."""
        if ratio > 0:
            found = [ratio]
        else:
            sure = self.size == 0 or (self.exact and self.size % bins == 0)
            sizes = [self.size + step * self.drift * (not sure) for step in (0, -1, 1)]
            found = [math.ceil(min(max(size, self.least) / bins, 2**62)) for size in sizes]
        domain.require(found[0] * bins <= _MOST_SAMPLES, "rois needs too many samples in one box")
        return [count for count in dict.fromkeys(found) if count * bins <= _MOST_SAMPLES]

    def samplings(self, bins: int, ratio: int, pixels: int) -> Iterator[Samples]:
        """The true samples first, then each other choice that rounding allows."""
        for count in self.counts(bins, ratio):
            at = self.positions(bins, count)
            inside = (at >= -1) & (at <= pixels)
            yield self._samples(at, inside, inside, bins, pixels)
            doubt = 0.0 if self._lands_exactly(at) else self.drift
            # Positions rise, so the samples inside the image are always one run.
            firsts = range(np.count_nonzero(at < -1 - doubt), np.count_nonzero(at < -1 + doubt) + 1)
            lasts = range(
                np.count_nonzero(at <= pixels - doubt), np.count_nonzero(at <= pixels + doubt) + 1
            )
            order = np.arange(at.size)
            runs = [
                (order >= a) & (order < b) for a in firsts[:_MOST_RUNS] for b in lasts[:_MOST_RUNS]
            ]
            if len(firsts) * len(lasts) > _MOST_RUNS:
                # Too many to list: each doubtful sample may count by any amount.
                sure = (order >= firsts[-1]) & (order < lasts[0])
                yield self._samples(
                    at, sure, (order >= firsts[0]) & (order < lasts[-1]), bins, pixels
                )
            else:
                others = (run for run in runs if (run != inside).any())
                yield from (self._samples(at, run, run, bins, pixels) for run in others)

    def _lands_exactly(self, at: Array) -> bool:
        halving = at.size & (at.size - 1) == 0  # Dividing by anything else may use a reciprocal.
        steps = np.concatenate([at, at - self.start])
        return self.exact and halving and bool(self.p.accumulator.holds(steps).all())

    def _samples(self, at: Array, inside: Array, maybe: Array, bins: int, pixels: int) -> Samples:
        at = np.minimum(np.maximum(at, 0), pixels - 1)
        reach = 1 + min(self.drift, pixels)
        first = max(math.ceil(at[0] - reach), 0) if at.size else 0
        last = min(math.floor(at[-1] + reach) + 1, pixels) if at.size else 0
        near = 1 - np.abs(at[:, None] - np.arange(first, last))
        shape = (bins, at.size // bins, last - first)
        weights = (np.maximum(near, 0) * inside[:, None]).reshape(shape)
        upper = (np.maximum(near + self.drift, 0) * maybe[:, None]).reshape(shape)
        return Samples(weights, upper, (near + self.drift > 0).reshape(shape), slice(first, last))
