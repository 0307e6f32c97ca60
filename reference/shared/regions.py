"""Pools the boxes of a RoiAlign: many at once, and one by one where rounding leaves a choice."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from reference.numerics import Array, Bounded, Precision
from reference.shared.sampling import Samples, Spans

# From the boxes' pixels and their samples down and across to their bins: the true ones first.
Pooling: TypeAlias = Callable[[Array, Samples, Samples], Iterator[Bounded]]
_Choices: TypeAlias = tuple[slice, Iterator[Bounded]]

_ELEMENTS_AT_ONCE = 20_000  # Past this, numpy's calls cost less than the pixels of other boxes.


@dataclass(frozen=True)
class Regions:
    image: Array
    batch: Array
    down: Spans
    across: Spans

    @staticmethod
    def of(
        p: Precision,
        image: Array,
        rois: Array,
        bins: Sequence[int],
        scale: float,
        ratio: int,
        aligned: bool,
    ) -> "Regions":
        down, across = (
            Spans(p, rois.T[first::2] * scale, scale, aligned, count, ratio, pixels)
            for first, count, pixels in zip((2, 1), bins, image.shape[2:], strict=True)
        )
        return Regions(image, rois[:, 0].astype(np.int64), down, across)

    def pooled(self, pool: Pooling) -> Bounded:
        shape = (len(self.batch), self.image.shape[1], self.down.bins, self.across.bins)
        firsts = [(boxes, next(self._true(pool, boxes))) for boxes in self._groups()]
        blank = np.empty(shape, self.down.p.work)
        true = _filled(Bounded(blank, blank, blank), firsts)
        # Kept, since each backend that misses the true answer asks for them.
        return replace(
            true,
            alternatives=functools.cache(lambda: list(self._others(pool, true))),
            leeway="rounding may move a sample across an edge, or change the number of samples",
        )

    def _groups(self) -> list[slice]:
        down, across = (
            max(spans.pixels, spans.bins * int(spans.counts().max(initial=0)))
            for spans in (self.down, self.across)
        )
        step = max(_ELEMENTS_AT_ONCE // (down * across * max(self.image.shape[1], 1)), 1)
        return [slice(start, start + step) for start in range(0, len(self.batch), step)]

    def _others(self, pool: Pooling, true: Bounded) -> Iterator[Bounded]:
        groups = self._groups()
        if not np.isfinite(self.image).all():
            yield from _after_the_first(true, [(g, self._true(pool, g)) for g in groups])
        doubtful = [
            slice(box, box + 1)
            for group in groups
            for box in group.start
            + np.flatnonzero(self.down[group].in_doubt() | self.across[group].in_doubt())
        ]
        yield from _after_the_first(true, [(box, self._choices(pool, box)) for box in doubtful])

    def _true(self, pool: Pooling, boxes: slice) -> Iterator[Bounded]:
        return self._bins(pool, boxes, self.down[boxes].sampled(), self.across[boxes].sampled())

    def _choices(self, pool: Pooling, box: slice) -> Iterator[Bounded]:
        for pair in itertools.product(self.down[box].samplings(), self.across[box].samplings()):
            yield from self._bins(pool, box, *pair)

    def _bins(self, pool: Pooling, boxes: slice, rows: Samples, cols: Samples) -> Iterator[Bounded]:
        """A box sees only its own pixels, and one without samples is exactly 0."""
        own = rows.own[:, None, :, None] & cols.own[:, None, None, :]
        patch = np.where(own, self.image[self.batch[boxes], :, rows.window, cols.window], 0)
        sampled = (rows.counts * cols.counts > 0)[:, None, None, None]
        for found in pool(patch, rows, cols):
            yield (
                found if sampled.all() else replace(found, bound=np.where(sampled, found.bound, 0))
            )


def _after_the_first(true: Bounded, every: Sequence[_Choices]) -> Iterator[Bounded]:
    """An answer holds element by element, so one can carry a choice for each of many boxes."""
    for found in itertools.zip_longest(*(itertools.islice(each, 1, None) for _, each in every)):
        yield _filled(true, [(at, new) for (at, _), new in zip(every, found, strict=True) if new])


def _filled(whole: Bounded, parts: Sequence[tuple[slice, Bounded]]) -> Bounded:
    value, scale, bound = whole.value.copy(), whole.scale.copy(), whole.bound.copy()
    overflows = np.full(value.shape, whole.overflows)
    for at, part in parts:
        value[at], scale[at], bound[at] = part.value, part.scale, part.bound
        overflows[at] = part.overflows
    return Bounded(value, scale, bound, overflows=overflows)
