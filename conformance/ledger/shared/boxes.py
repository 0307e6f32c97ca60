"""RoiAlign and the suppression ops."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.ledger.general import Float
from conformance.ledger.model import Model, describing, revision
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
    image, (low, high) = seen.input(), _corners(seen)
    high = high if seen.case.attrs["aligned"] else np.maximum(high, low + 1)

    def outside(axis: int, bins: int) -> Array:
        edges = np.linspace(low[:, axis], high[:, axis], bins + 1, axis=1)
        return (edges[:, :-1] < -0.5) | (edges[:, 1:] + 1 > image.shape[3 - axis])

    down, across = output_bins(seen.case.attrs["output_size"])
    reaching = outside(1, down)[:, None, :, None] | outside(0, across)[:, None, None, :]
    first = image[seen.input("rois")[:, 0].astype(int), :, 0, 0]
    return reaching & ~np.isfinite(first)[..., None, None]


def _corners(seen: Observed) -> tuple[Array, Array]:
    corners = seen.input("rois")[:, 1:] * seen.case.attrs["spatial_scale"]
    return corners[:, :2], corners[:, 2:]


@revision
def shifts_boxes_by_class(
    model: Model, case: Case, p: Precision, step_in: Float | None = None
) -> tuple[Answer, ...]:
    """Adds `class·(largest coordinate + 1)` to each box in the dtype, then ignores the classes.
    The bracket is computed in `step_in`, if that is given.
    """
    boxes, idxs = case.inputs["boxes"], case.inputs["idxs"]
    if boxes.size:
        step = rounded(boxes.max(), step_in or case.dtype) + rounded(1, step_in or case.dtype)
        boxes = boxes + rounded(idxs, case.dtype)[:, None] * rounded(step, case.dtype)
    # A box that overflows can have any IoU, as one that covers the whole range can.
    everywhere = p.storage.largest * np.array([-1, -1, 1, 1])
    boxes = np.where(np.isfinite(boxes).all(axis=1, keepdims=True), boxes, everywhere)
    return model.derive(case.with_inputs(boxes=boxes, idxs=np.zeros_like(idxs)), p)


@describing(1)
def suppression(model: Model, change: Callable[[Suppression], Suppression]) -> Model:
    """For a function that poses another problem of suppression."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        found = model.derive(case, p)
        return tuple(change(a.problem).answer() if isinstance(a, Kept) else a for a in found)

    return replace(model, derive=derive)


@suppression
def suppresses_at_threshold(s: Suppression) -> Suppression:
    """Drops a box whose IoU equals the threshold."""
    return replace(s, iou_threshold=s.iou_threshold * (1 - 1e-15) - 1e-300)
