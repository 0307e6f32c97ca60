"""Non-maximum suppression."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from benchmarks.faulty.base import (
    ATTRIBUTE,
    BOUNDARY,
    FORMULA,
    LENGTH,
    PRECISION,
    RANGE,
    SHAPE,
    Base,
    Step,
    half,
    same,
    single,
    through,
)


def _by_score(scores: Any) -> Any:
    return np.argsort(-scores, kind="stable")


def _not_negative(sides: Any) -> Any:
    return np.maximum(sides, 0)


def _iou(shared: Any, first: Any, second: Any) -> Any:
    return shared / (first + second - shared)


def _nms(
    a: Any,
    ranked: Step = _by_score,
    eligible: Step = np.greater,
    overlap: Step = _not_negative,
    iou: Step = _iou,
    exceeds: Step = np.greater,
    rivals: Step = lambda index, kept: True,
    suppresses: Step = same,
) -> Any:
    low, high = np.hsplit(a.boxes.astype(np.longdouble), 2)
    if a.center_point_box:
        low, high = low - high / 2, low + high / 2
    areas = (high - low + a.offset).prod(1)
    alive = np.ones(len(low), bool)
    if a.score_threshold is not None:
        alive = eligible(a.scores, a.score_threshold)
    kept: list[int] = []
    for i in ranked(a.scores):
        if was_alive := alive[i]:
            kept.append(i)
        if suppresses(was_alive):
            shared = overlap(np.minimum(high[i], high) - np.maximum(low[i], low) + a.offset).prod(1)
            alive &= ~(exceeds(iou(shared, areas[i], areas), a.iou_threshold) & rivals(i, kept))
    return np.array(kept[: max(a.max_output_boxes, 0) or None], np.int64)


def _as_nms(a: Any, **attributes: Any) -> Any:
    plain = {"offset": 0, "center_point_box": False, "score_threshold": None, "max_output_boxes": 0}
    return SimpleNamespace(**plain | vars(a) | attributes)


def _batched(a: Any, **steps: Step) -> Any:
    return _nms(_as_nms(a), rivals=lambda i, kept: a.idxs == a.idxs[i], **steps)


def _shifted_by(step: float) -> Step:
    """Parts the classes by moving their boxes a fixed step apart."""

    def kernel(boxes: Any, idxs: Any, **others: Any) -> Any:
        others["scores"] = others["scores"].astype(np.float64)
        moved = boxes.astype(np.longdouble) + step * idxs[:, None]
        return _nms(_as_nms(SimpleNamespace(boxes=moved, **others)))

    return kernel


def _filter(a: Any, drop: Step = lambda keep, s: np.where(keep, s, 0), **steps: Step) -> Any:
    kept = _nms(_as_nms(a, center_point_box=True), **steps)
    return drop(np.isin(np.arange(len(a.scores)), kept), a.scores)


NMS = Base("nms", _nms)
BATCHED = Base("batched_nms", _batched)
FILTER = Base("nms_filter", _filter)

KERNELS = (
    NMS.step(">= for > on the IoU", BOUNDARY, exceeds=np.greater_equal),
    NMS.step(">= for > on the score", BOUNDARY, eligible=np.greater_equal),
    NMS.step("does not clamp the overlap", FORMULA, overlap=same),
    NMS.step("a dropped box still suppresses", FORMULA, suppresses=lambda alive: True),
    NMS.step("0 / 0 suppresses", BOUNDARY, exceeds=lambda iou, limit: ~(iou <= limit)),
    NMS.step("1e-9 in the union", RANGE, iou=lambda s, p, q: _iou(s, p + 1e-9, q)),
    NMS.step("areas are float16", PRECISION, iou=lambda s, p, q: _iou(half(s), half(p), half(q))),
    NMS.step("sorts by float32 scores", PRECISION, ranked=lambda s: _by_score(single(s))),
    NMS.step("takes the best 1,000 boxes", LENGTH, ranked=lambda s: _by_score(s)[:1000]),
    NMS.step("remembers 256 kept boxes", LENGTH, rivals=lambda i, kept: len(kept) <= 256),
    NMS.then("indices are uint8 inside", LENGTH, lambda y, a: y % 256),
    NMS.then("returns indices in their own order", FORMULA, lambda y, a: np.sort(y)),
    NMS.then("indices are int32", SHAPE, lambda y, a: y.astype(np.int32)),
    NMS.reads("ignores offset for centre boxes", ATTRIBUTE, lambda a: a.center_point_box, offset=0),
    NMS.reads(
        "takes a score threshold of 0 for none", ATTRIBUTE, score_threshold=lambda t: t or None
    ),
    NMS.reads("rounds the threshold to tenths", ATTRIBUTE, iou_threshold=lambda t: round(t, 1)),
    NMS.reads("the limit is at most 64", ATTRIBUTE, max_output_boxes=lambda most: min(most, 64)),
    NMS.assumes_contiguous("boxes"),
    BATCHED.reads("ignores the classes", ATTRIBUTE, idxs=np.zeros_like),
    BATCHED.reads("classes are float32", PRECISION, idxs=through(np.float32)),
    BATCHED.reads("classes are uint8", LENGTH, idxs=through(np.uint8)),
    BATCHED.fault("parts the classes by 4,096", RANGE, _shifted_by(4096)),
    BATCHED.then(
        "groups the result by class", FORMULA, lambda y, a: y[np.argsort(a.idxs[y], kind="stable")]
    ),
    BATCHED.step("divides by the smaller area", FORMULA, iou=lambda s, p, q: s / np.minimum(p, q)),
    BATCHED.step("takes the best 2,048 boxes", LENGTH, ranked=lambda s: _by_score(s)[:2048]),
    FILTER.step("drops by multiplying", BOUNDARY, drop=np.multiply),
    FILTER.step("ranks by magnitude", FORMULA, ranked=lambda s: _by_score(np.abs(s))),
    FILTER.reads(
        "keeps one past the limit", BOUNDARY, max_output_boxes=lambda most: most + (most > 0)
    ),
    FILTER.reads("a negative limit keeps one", ATTRIBUTE, max_output_boxes=abs),
    FILTER.writes_over("scores"),
)
