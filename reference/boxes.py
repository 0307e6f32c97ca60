"""Intersection over union, and the range in which a conforming kernel may find it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from reference import domain
from reference.precision import Array, Precision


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

    def overlaps(self, rows: Array) -> Array:
        """The signed sides of the intersection of `rows` with every box: (rows, n, 2)."""
        return _paired(np.minimum, self.high, rows) - _paired(np.maximum, self.low, rows)

    def iou(self, rows: Array) -> Array:
        shared = _area(self.overlaps(rows))
        areas = _area(self.sides)
        return _ratio(shared, areas[rows, None] + areas - shared)

    def iou_range(self, p: Precision, rows: Array) -> tuple[Array, Array]:
        """The least and the greatest IoU that rounding can give.

        An area takes three roundings and the two areas are at most twice the union, so the union
        is 12u off, the intersection 3u and their quotient 16u. Drift and underflow act on the
        sides and areas before that. Where an area overflows, any IoU can come out.
        """
        slip = 2 * self.drift + p.u * self.offset + p.flush
        overlaps, pair_slip = self.overlaps(rows), _paired(np.maximum, slip, rows)
        touching = (overlaps + pair_slip - p.flush > 0).all(axis=-1)
        least = np.maximum(_area(overlaps - pair_slip) - p.tiny, 0)
        most = _area(overlaps + pair_slip) + p.tiny
        small = np.maximum(_area(self.sides - slip) - p.tiny, 0)
        large = _area(self.sides + slip) + p.tiny
        low = _ratio(least, large[rows, None] + large - least) * (1 - p.error(16)) - p.tiny
        high = most / np.maximum(small[rows, None] + small - most, 0) * (1 + p.error(16))
        huge: Any = p.overflows(self.low, self.high, self.sides).any(axis=-1)
        wild = p.overflows(large[rows, None] + large) | huge[rows, None] | huge
        return np.where(wild, 0, np.maximum(low, 0)), np.where(
            touching, np.where(wild, np.inf, high), 0
        )

    def exact(self, p: Precision, rows: Array) -> Array:
        """The pairs for which everything up to the last division is exact in the dtype."""
        holds, areas = p.storage.holds, _area(self.sides)
        parts = (self.low, self.high, self.high - self.offset, self.sides, areas[:, None])
        # Centre boxes may be grown by half the offset on each side.
        halves = (self.low - self.offset / 2, self.high - self.offset / 2, self.sides - self.offset)
        each: Any = np.all([holds(part).all(axis=-1) for part in parts + halves], axis=0)
        overlaps = self.overlaps(rows)
        shared, both = _area(overlaps), areas[rows, None] + areas
        pairs = (holds(overlaps) & holds(overlaps - self.offset)).all(axis=-1)
        return each[rows, None] & each & pairs & holds(shared) & holds(both) & holds(both - shared)


def _paired(combine: np.ufunc, values: Array, rows: Array) -> Array:
    """As (rows, n, 2), but with the last axis outermost in memory, which is several times faster."""
    axes = np.ascontiguousarray(values.T)
    return combine(axes[:, rows, None], axes[:, None], order="C").transpose(1, 2, 0)


def _area(sides: Array) -> Array:
    return np.maximum(sides[..., 0], 0) * np.maximum(sides[..., 1], 0)


def _ratio(shared: Array, union: Array) -> Array:
    return np.where(union > 0, shared / union, 0)
