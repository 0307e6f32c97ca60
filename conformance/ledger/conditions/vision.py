"""Predicates and models for RoiAlign and the suppression ops."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.ledger.conditions.general import Float
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Answer, Array, Precision
from reference.ops.detection.roi_align import output_bins
from reference.shared.suppression import Kept, Suppression


def box_without_samples(seen: Observed) -> Array | bool:
    """The output belongs to an aligned box with an adaptive grid and a side that rounds to nothing."""
    attrs, (low, high) = seen.case.attrs, _corners(seen)
    reach = 4 * FORMATS[seen.case.dtype].u * (np.abs(high) + 1 + attrs["spatial_scale"])
    flat = (high - low <= reach).any(axis=1).reshape(-1, 1, 1, 1)
    return attrs["aligned"] and attrs["sampling_ratio"] <= 0 and flat


def outside_with_first_pixel_not_finite(seen: Observed) -> Array:
    """The bin reaches the image's border, and pixel (0, 0) of the output's channel is not finite."""
    image, (low, high) = widened(seen.case.inputs["input"]), _corners(seen)
    high = high if seen.case.attrs["aligned"] else np.maximum(high, low + 1)

    def outside(axis: int, bins: int) -> Array:
        edges = np.linspace(low[:, axis], high[:, axis], bins + 1, axis=1)
        return (edges[:, :-1] < -0.5) | (edges[:, 1:] + 1 > image.shape[3 - axis])

    down, across = output_bins(seen.case.attrs["output_size"])
    reaching = outside(1, down)[:, None, :, None] | outside(0, across)[:, None, None, :]
    first = image[widened(seen.case.inputs["rois"])[:, 0].astype(int), :, 0, 0]
    return reaching & ~np.isfinite(first)[..., None, None]


def nothing_kept(seen: Observed) -> bool:
    """The backend's result has no index, or no score other than 0."""
    if seen.actual is None:
        return False
    return not (widened(seen.actual).any() if is_float(seen.actual.dtype) else seen.actual.size)


def shifts_boxes_by_class(model: Model, step_in: Float | None = None) -> Model:
    """Adds `class·(largest coordinate + 1)` to each box in the dtype, then ignores the classes.
    The bracket is computed in `step_in`, if that is given.
    """

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        boxes, idxs = case.inputs["boxes"], case.inputs["idxs"]
        if boxes.size:
            step = rounded(boxes.max(), step_in or case.dtype) + rounded(1, step_in or case.dtype)
            boxes = boxes + rounded(idxs, case.dtype)[:, None] * rounded(step, case.dtype)
        # A box that overflows can have any IoU, as one that covers the whole range can.
        everywhere = p.storage.largest * np.array([-1, -1, 1, 1])
        boxes = np.where(np.isfinite(boxes).all(axis=1, keepdims=True), boxes, everywhere)
        return model.derive(case.with_inputs(boxes=boxes, idxs=np.zeros_like(idxs)), p)

    return replace(model, derive=derive)


def shifts_boxes_in_float32(model: Model) -> Model:
    """Shifts 16-bit boxes by their class, in float32."""
    boxes = rounded(model.case.inputs["boxes"], "float32")
    case = replace(model.case, dtype="float32").with_inputs(boxes=boxes)
    return shifts_boxes_by_class(replace(model, case=case))


def shifts_before_scaling(model: Model) -> Model:
    """Takes the half pixel off an aligned box in its own dtype, and before `spatial_scale`."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        rois = widened(case.inputs["rois"])
        if case.attrs["aligned"]:
            shifted = widened(rounded(rois[:, 1:] - 0.5, case.dtype)).astype(p.work)
            rois = np.c_[rois[:, :1], shifted + 0.5 / p.work(case.attrs["spatial_scale"])]
        return model.derive(case.with_inputs(rois=rois), p)

    return replace(model, derive=derive)


def suppresses_at_threshold(model: Model) -> Model:
    """Drops a box whose IoU equals the threshold."""
    return _bent(model, lambda s: replace(s, iou_threshold=s.iou_threshold * (1 - 1e-15) - 1e-300))


def drops_the_lowest_scores(model: Model) -> Model:
    """Without a score threshold, takes float32's lowest number for one."""
    lowest = -FORMATS["float32"].largest
    return _bent(
        model, lambda s: replace(s, score_threshold=lowest) if s.score_threshold is None else s
    )


def spares_scores_up_to_zero(model: Model) -> Model:
    """Never suppresses a box whose score is 0 or less, and drops those of −1 or less."""

    def bend(s: Suppression) -> Suppression:
        classes = np.where(s.scores > 0, -1, np.arange(len(s.scores)))
        cutoff = -1.0 if s.score_threshold is None else max(s.score_threshold, -1.0)
        return replace(s, classes=classes, score_threshold=cutoff)

    return _bent(model, bend)


def suppresses_in_float32(model: Model) -> Model:
    """Rounds corners and scores to float32, after `score_threshold` has been applied."""
    narrow, largest = Precision.of("float32"), FORMATS["float32"].largest

    def single(values: Array) -> Array:
        return widened(rounded(np.clip(values, -largest, largest), "float32"))

    def bend(s: Suppression) -> Suppression:
        low, high = single(s.boxes.low), single(s.boxes.high)
        boxes = replace(s.boxes, low=low, high=high, drift=np.zeros_like(low))
        s = replace(s, p=narrow, boxes=boxes)
        if s.score_threshold is None:
            return replace(s, scores=single(s.scores))
        scores = np.where(s.scores > s.score_threshold, single(s.scores), -np.inf)
        return replace(s, scores=scores, score_threshold=-np.inf)

    return _bent(model, bend)


def _bent(model: Model, bend: Callable[[Suppression], Suppression]) -> Model:
    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        found = model.derive(case, p)
        return tuple(bend(a.problem).answer() if isinstance(a, Kept) else a for a in found)

    return replace(model, derive=derive)


def _corners(seen: Observed) -> tuple[Array, Array]:
    corners = widened(seen.case.inputs["rois"])[:, 1:] * seen.case.attrs["spatial_scale"]
    return corners[:, :2], corners[:, 2:]
