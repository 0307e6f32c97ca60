"""Greedy non-maximum suppression, and the set of results that count as right."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Discrete, Precision, domain
from reference.shared.boxes import Boxes

_BLOCK = 128  # Rows of the IoU matrix held at once, so that thousands of boxes fit in memory.


@dataclass(frozen=True)
class Suppression:
    p: Precision
    boxes: Boxes
    scores: Array
    iou_threshold: float
    score_threshold: float | None = None
    limit: int = 0
    classes: Array | None = None

    @staticmethod
    def read(
        p: Precision,
        boxes: Boxes,
        scores: ArrayLike,
        iou_threshold: float,
        score_threshold: float | None = None,
        max_output_boxes: int = 0,
    ) -> "Suppression":
        ranks = p.real("scores", scores)
        domain.has_shape("scores", ranks, (len(boxes),))
        domain.no_nan("scores", ranks)
        if score_threshold is not None:
            score_threshold = domain.number("score_threshold", score_threshold)
        threshold = domain.number("iou_threshold", iou_threshold, 0, 1)
        limit = max(domain.whole("max_output_boxes", max_output_boxes), 0)
        return Suppression(p, boxes, ranks, threshold, score_threshold, limit)

    def answer(self) -> "Kept":
        return Kept(self.kept(), self.objection, self)

    def kept(self) -> Array:
        """The exact result, with tied scores taken in index order."""
        order = np.argsort(-self.scores, kind="stable")
        alive, kept = self._eligible(self.score_threshold), list[int]()
        while (order := order[alive[order]]).size:
            # Few rows at first: in a crowd, they suppress most of the others.
            rows, order = np.split(order, [min(max(2 * len(kept), 16), _BLOCK)])
            places, others = pairs = self.boxes.neighbours(self.p, rows)
            iou = self.boxes.iou(rows[places], others)
            spared = ~self._above(self.iou_threshold, rows, pairs, iou)
            for index, spares in zip(rows.tolist(), spared, strict=True):
                if alive[index]:
                    kept.append(index)
                    alive &= spares
        return np.array(kept[: self.limit or None], np.int64)

    def objection(self, kept: Array) -> str | None:
        """Why greedy selection cannot give `kept`, for any order of ties and any rounding."""
        if ((kept < 0) | (kept >= len(self.boxes))).any():
            return "an index names no box"
        if len(np.unique(kept)) < len(kept):
            return "a box is kept twice"
        if self.limit and len(kept) > self.limit:
            return f"{len(kept)} boxes are kept, past the limit of {self.limit}"
        if (self.scores[kept][1:] > self.scores[kept][:-1]).any():
            return "the indices are not in order of falling score"
        cutoffs = (None,) if self.score_threshold is None else self.p.readings(self.score_threshold)
        with np.errstate(all="ignore"):
            found = [self._greedy_objection(kept, self._eligible(cutoff)) for cutoff in cutoffs]
        return found[0] if all(found) else None

    def _greedy_objection(self, kept: Array, eligible: Array) -> str | None:
        if not eligible[kept].all():
            return (
                f"box {kept[~eligible[kept]][0]} is kept, but its score is not above the threshold"
            )
        excused = ~eligible
        excused[kept] = True
        if self.limit and len(kept) == self.limit:
            excused |= self.scores <= self.scores[kept[-1]]
        for start in range(0, len(kept), _BLOCK):
            rows = kept[start : start + _BLOCK]
            must, may = self._decisions(rows)
            for first, second in np.argwhere(np.triu(must[:, kept], start + 1))[:1]:
                return f"box {kept[second]} is kept, but box {rows[first]} suppresses it"
            # A dropped box can be placed after every kept one of the same score.
            excused |= (may & (self.scores[rows, None] >= self.scores)).any(axis=0)
        if not excused.all():
            return f"box {np.argmin(excused)} is dropped, but no kept box suppresses it"
        return None

    def _decisions(self, rows: Array) -> tuple[Array, Array]:
        """For each pair, whether one box must suppress the other, and whether it may."""
        p, threshold = self.p, self.iou_threshold
        places, b = pairs = self.boxes.neighbours(p, rows)
        a = rows[places]
        low, high = self.boxes.iou_range(p, a, b)
        iou, exact = self.boxes.iou(a, b), self.boxes.exact(p, a, b)
        # Exact areas leave the division and the threshold to round, unless the two are equal.
        slack = np.where((iou == threshold) & p.storage.holds(iou), 0, p.error(2) * iou + p.tiny)
        slack = slack * (iou > 0)
        low, high = np.where(exact, iou - slack, low), np.where(exact, iou + slack, high)
        readings = p.readings(threshold)
        must = self._above(max(readings), rows, pairs, low)
        return must, self._above(min(readings), rows, pairs, high)

    def _above(self, limit: float, rows: Array, pairs: tuple[Array, Array], iou: Array) -> Array:
        """For `rows` and every box: whether they are of one class, with an IoU above the limit."""
        found = np.full((len(rows), len(self.boxes)), limit < 0)
        found[pairs] = iou > limit
        return found if self.classes is None else found & (self.classes[rows, None] == self.classes)

    def _eligible(self, cutoff: float | None) -> Array:
        return np.ones(len(self.scores), bool) if cutoff is None else self.scores > cutoff


@dataclass(frozen=True)
class Kept(Discrete):
    problem: Suppression
