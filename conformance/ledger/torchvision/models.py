"""The faults of torchvision's ops."""

from dataclasses import dataclass, replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.ledger.model import Model, formula
from conformance.ledger.shared.boxes import shifts_boxes_by_class
from reference.numerics import Array, Bounded, Precision, domain
from reference.ops.detection.roi_align import output_bins

_HALF = np.float16


@dataclass(frozen=True)
class _Axis:
    """Each sample's two pixels and their weights, as (bins, samples in a bin)."""

    inside: Array
    neighbours: tuple[tuple[Array, Array], ...]


@formula
def samples_in_float16(case: Case, p: Precision) -> Bounded:
    """Takes every step of RoiAlign's average in float16, in torchvision's order, to the last bit."""
    domain.require(case.attrs["mode"] == "avg", "torchvision has no max")
    image, rois = (case.inputs[name].astype(_HALF) for name in ("input", "rois"))
    bins, (height, width) = output_bins(case.attrs["output_size"]), image.shape[2:]
    found = np.empty((len(rois), image.shape[1], *bins), p.work)
    for box, roi in enumerate(rois):
        down = _axis(case, roi[2::2], bins[0], height)
        across = _axis(case, roi[1::2], bins[1], width)
        found[box] = _pooled(image[int(roi[0])], down, across)
    return Bounded.exact(found)


def _axis(case: Case, ends: Array, bins: int, pixels: int) -> _Axis:
    aligned, ratio = case.attrs["aligned"], case.attrs["sampling_ratio"]
    start, end = ends * _HALF(np.float32(case.attrs["spatial_scale"])) - _HALF(0.5 * aligned)
    step = (end - start if aligned else max(end - start, _HALF(1))) / _HALF(bins)
    domain.require(ratio > 0 or np.isfinite(step), "the grid has no size")
    count = ratio if ratio > 0 else int(np.ceil(step))
    within = (np.arange(count) + 0.5).astype(_HALF) * step / _HALF(count)
    at = start + np.arange(bins).astype(_HALF)[:, None] * step + within
    inside = (at >= -1) & (at.astype(np.float32) <= pixels)
    at = np.where(inside, np.maximum(at, 0), 0)
    low = np.minimum(at.astype(np.int64), pixels - 1)
    share = np.where(low < pixels - 1, at - low.astype(_HALF), 0)
    return _Axis(inside, ((low, 1 - share), (np.minimum(low + 1, pixels - 1), share)))


def _pooled(image: Array, down: _Axis, across: _Axis) -> Array:
    def paired(rows: Array, columns: Array) -> tuple[Array, Array]:
        return rows[:, None, :, None], columns[None, :, None, :]

    inside = np.logical_and(*paired(down.inside, across.inside))
    samples = np.zeros((len(image), *inside.shape), _HALF)
    for rows, row_weights in down.neighbours:
        for columns, column_weights in across.neighbours:
            # A sample outside the image is 0 times pixel (0, 0).
            y, x = (np.where(inside, index, 0) for index in paired(rows, columns))
            weights = np.where(inside, np.multiply(*paired(row_weights, column_weights)), 0)
            samples += weights * image[:, y, x]
    count = inside[0, 0].size
    if not count:
        return np.zeros(samples.shape[:3])
    sums = np.add.accumulate(samples.reshape(*samples.shape[:3], count), -1)[..., -1]
    return sums / _HALF(count)


def shifts_boxes_in_float32(model: Model) -> Model:
    """Shifts 16-bit boxes by their class, in float32."""
    boxes = rounded(model.case.inputs["boxes"], "float32")
    case = replace(model.case, dtype="float32").with_inputs(boxes=boxes)
    return shifts_boxes_by_class(replace(model, case=case))
