"""Intersection over union, and the range in which a conforming kernel may find it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Precision, domain


@dataclass(frozen=True)
class Boxes:
    """Corners as (n, 2) arrays, and how far rounding may have moved them."""

    low: Array
    high: Array
    drift: Array
    offset: int

    @staticmethod
    def read(p: Precision, boxes: ArrayLike, centred: bool = False, offset: int = 0) -> "Boxes":
        given = p.real("boxes", boxes)
        shaped = given.ndim == 2 and given.shape[1] == 4
        domain.require(shaped, f"boxes must have shape (n, 4), not {given.shape}")
        domain.require(np.isfinite(given).all(), "boxes must be finite")
        first, second = given[:, :2], given[:, 2:]
        upright = (second >= (0 if centred else first)).all()
        domain.require(upright, "boxes must not have reversed corners or a negative size")
        low, high = (first - second / 2, first + second / 2) if centred else (first, second)
        # Building a corner takes up to two roundings at the corner's own magnitude.
        drift = 2 * p.u_acc * (np.maximum(np.abs(low), np.abs(high)) + offset)
        return Boxes(low, high + offset, drift * (centred or bool(offset)), offset)

    def __len__(self) -> int:
        return len(self.low)

    @property
    def sides(self) -> Array:
        return self.high - self.low

    def neighbours(self, p: Precision, rows: Array) -> tuple[Array, Array]:
        """Places in `rows`, each with a box that it may overlap. Any other pair has an IoU of 0."""
        margin = 2 * self._slip(p)
        low, high = (
            np.array(end.T, float, order="C") for end in (self.low - margin, self.high + margin)
        )
        near = (low[:, rows, None] <= high[:, None]) & (high[:, rows, None] >= low[:, None])
        return np.divmod(np.flatnonzero(near[0] & near[1]), len(self))

    def overlaps(self, a: Array, b: Array) -> Array:
        """The signed sides of the intersection of each pair of boxes: (pairs, 2)."""
        return _paired(np.minimum, self.high, a, b) - _paired(np.maximum, self.low, a, b)

    def iou(self, a: Array, b: Array) -> Array:
        shared = _area(self.overlaps(a, b))
        return _ratio(shared, _paired(np.add, _area(self.sides), a, b) - shared)

    def iou_range(self, p: Precision, a: Array, b: Array) -> tuple[Array, Array]:
        """The least and the greatest IoU that rounding can give.

        An area takes three roundings and the two areas are at most twice the union, so the union
        is 12u off, the intersection 3u and their quotient 16u. Drift and underflow act on the
        sides and areas before that. Where an area overflows, any IoU can come out.
        """
        slip = self._slip(p)
        overlaps, pair_slip = self.overlaps(a, b), _paired(np.maximum, slip, a, b)
        touching = _both(overlaps + pair_slip - p.flush > 0)
        least = np.maximum(_area(overlaps - pair_slip) - p.tiny, 0)
        most = _area(overlaps + pair_slip) + p.tiny
        small = _paired(np.add, np.maximum(_area(self.sides - slip) - p.tiny, 0), a, b)
        large = _paired(np.add, _area(self.sides + slip) + p.tiny, a, b)
        low = _ratio(least, large - least) * (1 - p.error(16)) - p.tiny
        high = most / np.maximum(small - most, 0) * (1 + p.error(16))
        huge: Any = p.overflows(self.low, self.high, self.sides).any(axis=-1)
        wild = p.overflows(large) | huge[a] | huge[b]
        return np.where(wild, 0, np.maximum(low, 0)), np.where(
            touching, np.where(wild, np.inf, high), 0
        )

    def exact(self, p: Precision, a: Array, b: Array) -> Array:
        """The pairs for which everything up to the last division is exact in the dtype."""
        holds, areas = p.storage.holds, _area(self.sides)
        parts = (self.low, self.high, self.high - self.offset, self.sides, areas[:, None])
        # Centre boxes may be grown by half the offset on each side.
        halves = (self.low - self.offset / 2, self.high - self.offset / 2, self.sides - self.offset)
        each: Any = holds(np.hstack(parts + halves)).all(axis=-1)
        found = each[a] & each[b]
        a, b = a[found], b[found]
        overlaps = self.overlaps(a, b)
        shared, both = _area(overlaps), areas[a] + areas[b]
        steps = [*overlaps.T, *(overlaps.T - self.offset), shared, both, both - shared]
        found[found] = holds(np.array(steps)).all(axis=0)
        return found

    def _slip(self, p: Precision) -> Array:
        """How far rounding can change a side."""
        return 2 * self.drift + p.u * self.offset + p.flush


def _paired(combine: np.ufunc, values: Array, a: Array, b: Array) -> Array:
    return combine(values.take(a, axis=0), values.take(b, axis=0))


def _both(holds: Array) -> Array:
    return holds[:, 0] & holds[:, 1]


def _area(sides: Array) -> Array:
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def _ratio(shared: Array, union: Array) -> Array:
    return np.where(union > 0, shared / union, 0)
