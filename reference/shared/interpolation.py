"""Reading a signal between its pixels, at positions that are themselves rounded."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from reference.numerics import Array
from reference.numerics.named import or_not_finite, unknown
from reference.numerics.tracked import LIKELY_SHARE, Tracked, unrounded

_MOST_DRIFT = 0.5


@dataclass(frozen=True)
class Filter:
    """A weight for each distance up to `support`. `slope` bounds its derivative, and `roundings` of 1
    the error of working it out.
    """

    weight: Callable[[Array], Array]
    support: int
    slope: float
    roundings: int


def cubic(a: float) -> Filter:
    """Keys' filter. Expanded, the terms of its outer piece reach 6."""

    def weight(d: Array) -> Array:
        return np.where(d < 1, (d - 1) * ((a + 2) * d * d - d - 1), a * (d - 1) * (d - 2) ** 2)

    return Filter(weight, 2, 2, 32)


def _lanczos(d: Array) -> Array:
    angle = 4 * np.arctan(d.dtype.type(1)) * d
    return np.where(d == np.rint(d), d == 0, 3 * np.sin(angle) * np.sin(angle / 3) / angle**2)


LINEAR, LANCZOS = Filter(lambda d: 1 - d, 1, 1, 3), Filter(_lanczos, 3, 2, 24)


@dataclass(frozen=True)
class Taps:
    """Along a last axis: the pixels that a kernel may read, their weights, and how far each may be off."""

    index: Array
    weight: Array
    slack: Array

    @staticmethod
    def around(at: Array, drift: Array, filter: Filter, u: float, stretch: float = 1) -> "Taps":
        """A position that may `drift` half a pixel could be anywhere."""
        reach, drift = math.ceil(filter.support * stretch), drift[..., None]
        index = np.floor(at).astype(np.int64)[..., None] + np.arange(-reach, reach + 2)
        distance = np.abs(index - at[..., None]) / stretch
        near = distance <= filter.support + drift / stretch
        slack = np.where(
            drift < _MOST_DRIFT, filter.slope * drift / stretch + filter.roundings * u, np.inf
        )
        weight = np.where(distance < filter.support, filter.weight(distance), 0)
        return Taps(index, weight, np.where(near, slack, 0))

    def inside(self, size: int) -> "Taps":
        kept = (self.index >= 0) & (self.index < size)
        return Taps(self.index, np.where(kept, self.weight, 0), np.where(kept, self.slack, 0))

    def normalised(self, u: float) -> "Taps":
        whole, count = self.weight.sum(-1, keepdims=True), self.weight.shape[-1]
        off = (self.slack + count * u * np.abs(self.weight)).sum(-1, keepdims=True)
        weight = self.weight / whole
        slack = (self.slack + np.abs(weight) * off) / np.maximum(np.abs(whole) - off, 0)
        return Taps(self.index, weight, np.where(self.slack > 0, slack, 0))

    def crossed(self, other: "Taps", size: int) -> "Taps":
        """With a further axis of that size."""

        def outer(join: np.ufunc, a: Array, b: Array) -> Array:
            found = join(a[..., None], b[..., None, :])
            return found.reshape(*found.shape[:-2], a.shape[-1] * b.shape[-1])

        own, theirs = np.abs(self.weight), np.abs(other.weight)
        slack = outer(np.multiply, self.slack, theirs + other.slack) + outer(
            np.multiply, own, other.slack
        )
        touched = outer(np.logical_and, self.slack > 0, other.slack > 0)
        return Taps(
            outer(np.add, self.index * size, other.index),
            outer(np.multiply, self.weight, other.weight),
            np.where(touched, np.nan_to_num(slack, nan=np.inf, posinf=np.inf), 0),
        )


def blended(pixels: Tracked, weight: Array, slack: Array) -> Tracked:
    """The weighted sum along the last axis, in any order and also as `a + w·(b − a)`.

    A pixel of weight 0 is no part of the true value, but a kernel may multiply it, and 0·inf is NaN.
    """
    p, touched, sizes = pixels.p, slack > 0, np.abs(weight)

    def added(factors: Array, values: Array) -> Array:
        return np.where((factors != 0) & (values != 0), factors * values, 0).sum(-1)

    count = np.count_nonzero(touched, axis=-1)
    most = added(sizes + slack, pixels.size + pixels.radius)
    own = added(slack, pixels.size) + (count + 3) * (p.u * most + np.minimum(most, p.tiny))
    radius = added(sizes + slack, pixels.radius) + own
    likely = added(sizes + slack, pixels.likely) + LIKELY_SHARE * own
    found = unrounded(added(weight, pixels.value), radius, likely, [pixels]).within(0)
    special = ~np.isfinite(pixels.value)
    steep = 4 * (pixels.size + pixels.radius) > p.storage.largest
    found = or_not_finite(found, (touched & (special | steep)).any(-1))
    return unknown(found, (special & (sizes > 0) & (sizes <= slack)).any(-1))
