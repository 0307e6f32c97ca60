"""Where RoiAlign samples along one axis of its boxes, and with what weights."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from reference.numerics import Array, Precision, domain

_MOST_SAMPLES = 1 << 16
_MOST_RUNS = 4


@dataclass(frozen=True)
class Samples:
    """Bilinear weights as (boxes, bins, samples in a bin, pixels), over the pixels in `window`.

    `upper` is the most that each weight can be once the sample's position is rounded. `touched`
    marks the pixels that a kernel may read, if only to multiply them by 0. A box has `counts`
    samples in a bin, and repeats its last to fill the axis. `own` is its part of the window.
    """

    weights: Array
    upper: Array
    touched: Array
    counts: Array
    window: slice
    own: Array

    def summed(self, weights: Array) -> Array:
        """Weights in the shape of these, added over each bin as if it had one sample."""
        real = np.arange(weights.shape[2]) < self.counts[:, None, None, None]
        return real.astype(self.weights.dtype) @ weights


@dataclass(frozen=True)
class Spans:
    """One axis of some boxes, with `ends` as (2, boxes) in pixels before the half-pixel shift."""

    p: Precision
    ends: Array
    scale: float
    aligned: bool
    bins: int
    ratio: int
    pixels: int

    def __getitem__(self, boxes: slice) -> "Spans":
        ends = self.ends[:, boxes]
        return self if ends.shape == self.ends.shape else replace(self, ends=ends)

    @property
    def size(self) -> Array:
        return self.ends[1] - self.ends[0]

    @property
    def start(self) -> Array:
        return self.ends[0] - 0.5 * self.aligned

    @property
    def drift(self) -> Array:
        """How far rounding can move a position.

        Each end takes three roundings (the scale, the product, the shift), which reach a position
        unmagnified. The size, the bin and the steps add six on the size, and the sums two more.
        """
        first, last = np.abs(self.ends)
        return 12 * self.p.u_acc * (first + last + 1)

    def counts(self) -> Array:
        """The true number of samples in each box's bins."""
        found = self._counts(self.size)
        few = found.max(initial=0) <= _MOST_SAMPLES // self.bins
        domain.require(few, "rois needs too many samples in one box")
        return found

    def sampled(self) -> Samples:
        at = self._positions(counts := self._counts(self.size))
        inside = (at >= -1) & (at <= self.pixels)
        return self._samples(at, counts, inside, inside)

    def in_doubt(self) -> Array:
        """The boxes in which rounding may change the count, or which samples are in the image."""
        at, drift = self._positions(self._counts(self.size)), self.drift
        edge = np.minimum(np.abs(at + 1), np.abs(at - self.pixels)).min(axis=(1, 2))
        fewest, most = (self._counts(self.size + step * drift) for step in (-1, 1))
        return (edge <= 2 * drift) | (fewest != most)

    def samplings(self) -> Iterator[Samples]:
        """Of a single box: the true samples first, then each other choice that rounding allows."""
        (size,), (drift,), exact = self.size, self.drift, self._is_exact()
        sure = size == 0 or (exact and size % self.bins == 0)
        found = self._counts(size + np.array([0, -1, 1]) * (0 if sure else drift))
        for count in dict.fromkeys(found.tolist()):
            if count * self.bins <= _MOST_SAMPLES:
                yield from self._samplings(np.array([count]), exact)

    def _samplings(self, counts: Array, exact: bool) -> Iterator[Samples]:
        at, pixels = self._positions(counts), self.pixels
        inside = (at >= -1) & (at <= pixels)
        yield self._samples(at, counts, inside, inside)
        if not counts[0]:
            return
        doubt = 0.0 if exact and self._lands_exactly(at) else self.drift[0]
        # Positions rise, so the samples inside the image are always one run.
        firsts = range(np.count_nonzero(at < -1 - doubt), np.count_nonzero(at < -1 + doubt) + 1)
        lasts = range(
            np.count_nonzero(at <= pixels - doubt), np.count_nonzero(at <= pixels + doubt) + 1
        )
        order = np.arange(at.size).reshape(at.shape)
        if len(firsts) * len(lasts) > _MOST_RUNS:
            # Too many to list: each doubtful sample may count by any amount.
            sure = (order >= firsts[-1]) & (order < lasts[0])
            yield self._samples(at, counts, sure, (order >= firsts[0]) & (order < lasts[-1]))
        else:
            runs = ((order >= first) & (order < last) for first in firsts for last in lasts)
            yield from (self._samples(at, counts, r, r) for r in runs if (r != inside).any())

    def _counts(self, size: Array) -> Array:
        if self.ratio > 0:
            return np.full(len(size), min(self.ratio, 2**62))
        each = np.minimum(self._covered(size) / self.bins, 2**62)
        return np.ceil(each.astype(np.float64)).astype(np.int64)

    def _covered(self, size: Array) -> Array:
        return np.maximum(size, 0 if self.aligned else 1)

    def _positions(self, counts: Array) -> Array:
        """As (boxes, bins, samples in a bin)."""
        counts = np.maximum(counts, 1)[:, None, None]
        within = np.minimum(np.arange(counts.max()), counts - 1)
        steps = np.arange(self.bins)[:, None] * counts + within + 0.5
        size = self._covered(self.size)[:, None, None]
        return self.start[:, None, None] + steps * size / (self.bins * counts)

    def _is_exact(self) -> bool:
        steps = np.concatenate([[self.scale], *self.ends, *(self.ends - 0.5 * self.aligned)])
        return bool(self.p.accumulator.holds(np.append(steps, self.size)).all())

    def _lands_exactly(self, at: Array) -> bool:
        halving = at.size & (at.size - 1) == 0  # Dividing by anything else may use a reciprocal.
        return halving and bool(self.p.accumulator.holds(np.append(at, at - self.start)).all())

    def _samples(self, at: Array, counts: Array, inside: Array, maybe: Array) -> Samples:
        at, drift = np.minimum(np.maximum(at, 0), self.pixels - 1), self.drift
        reach = 1 + np.minimum(drift, self.pixels)
        low, high = at[:, 0, 0] - reach, at[:, -1, -1] + reach
        window = slice(max(int(np.ceil(low.min())), 0), min(int(high.max()) + 1, self.pixels))
        pixels = np.arange(window.start, window.stop)
        near = 1 - np.abs(at[..., None] - pixels)
        nearest = near + drift[:, None, None, None]
        return Samples(
            weights=np.maximum(near, 0) * inside[..., None],
            upper=np.maximum(nearest, 0) * maybe[..., None],
            touched=nearest > 0,
            counts=counts,
            window=window,
            own=(pixels >= low[:, None]) & (pixels <= high[:, None]) & (counts[:, None] > 0),
        )
