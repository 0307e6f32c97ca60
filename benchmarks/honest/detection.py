"""Greedy suppression, with tied boxes in three orders and two tests of an IoU."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.honest.arithmetic import FLUSHED, PLAIN, ROUNDED, WIDE, Arithmetic, kernels
from reference.numerics import Array


def _first_tie_first(scores: Array) -> Array:
    return np.argsort(-scores, kind="stable")


def _last_tie_first(scores: Array) -> Array:
    return np.argsort(scores, kind="stable")[::-1]


def _shuffled_ties(scores: Array) -> Array:
    return np.lexsort((np.random.default_rng(0).random(len(scores)), -scores))


def _by_division(shared: Array, union: Array, threshold: float) -> Array:
    return shared / union > threshold  # 0/0 is NaN, which is above nothing.


def _by_product(shared: Array, union: Array, threshold: float) -> Array:
    return shared > threshold * union


@dataclass(frozen=True)
class _Greedy:
    ranked: Callable[[Array], Array]
    suppresses: Callable[[Array, Array, float], Array]

    def nms(
        self,
        _: Arithmetic,
        boxes: Array,
        scores: Array,
        iou_threshold: float,
        offset: int = 0,
        center_point_box: bool = False,
        score_threshold: float | None = None,
        max_output_boxes: int = 0,
        idxs: Array | None = None,
    ) -> Array:
        low, high = boxes[:, :2], boxes[:, 2:]
        if center_point_box:
            low, high = low - high / 2, low + high / 2
        areas = (high - low + offset).prod(axis=1)
        left, kept = self.ranked(scores), list[int]()
        if score_threshold is not None:
            left = left[scores[left] > score_threshold]
        while len(left) and not 0 < max_output_boxes == len(kept):
            best, left = left[0], left[1:]
            kept.append(best)
            sides = np.minimum(high[best], high[left]) - np.maximum(low[best], low[left]) + offset
            shared = np.maximum(sides, 0).prod(axis=1)
            goes = self.suppresses(shared, areas[best] + areas[left] - shared, iou_threshold)
            left = left[~(goes if idxs is None else goes & (idxs[left] == idxs[best]))]
        return np.array(kept, np.int64)

    def filter(self, arithmetic: Arithmetic, scores: Array, **others: Any) -> Array:
        kept = self.nms(arithmetic, scores=scores, center_point_box=True, **others)
        found = np.zeros_like(scores)
        found[kept] = scores[kept]
        return found


_PLAIN = _Greedy(_first_tie_first, _by_division)
_LAST_TIE = _Greedy(_last_tie_first, _by_product)
_SHUFFLED = _Greedy(_shuffled_ties, _by_division)

KERNELS = tuple(
    kernel
    for op, method in (("nms", "nms"), ("batched_nms", "nms"), ("nms_filter", "filter"))
    for kernel in kernels(
        op,
        plain=(getattr(_PLAIN, method), WIDE, PLAIN),
        last_tie_first=(getattr(_LAST_TIE, method), ROUNDED),
        shuffled_ties=(getattr(_SHUFFLED, method), FLUSHED),
    )
)
