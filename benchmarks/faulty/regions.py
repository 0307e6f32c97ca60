"""RoiAlign."""

import math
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
)


def _scaled(corners: Any, a: Any) -> Any:
    return corners * a.spatial_scale - 0.5 * a.aligned


def _extent(length: Any, a: Any) -> Any:
    return length if a.aligned else max(length, 1)


def _inside(at: Any, size: int) -> Any:
    return (at >= -1) & (at <= size)


def _interpolated(
    image: Any,
    start: Any,
    end: Any,
    bins: int,
    a: Any,
    extent: Step = _extent,
    count: Step = math.ceil,
    inside: Step = _inside,
    fraction: Step = same,
) -> Any:
    """Replaces the last axis by its samples, as (bins, samples in a bin)."""
    width, size = extent(end - start, a) / bins, image.shape[-1]
    grid = a.sampling_ratio if a.sampling_ratio > 0 else count(width)
    at = start + width * (np.arange(bins)[:, None] + (np.arange(grid) + 0.5) / grid)
    clipped = np.clip(at, 0, size - 1)
    low = clipped.astype(int)
    share = fraction(clipped - low)
    values = image[..., low] * (1 - share) + image[..., np.minimum(low + 1, size - 1)] * share
    return np.where(inside(at, size), values, 0)


def _roi_align(a: Any, scaled: Step = _scaled, largest: Step = np.max, **steps: Step) -> Any:
    rows, columns = a.output_size
    out = np.zeros((len(a.rois), a.input.shape[1], rows, columns))
    for pooled, roi in zip(out, a.rois, strict=True):
        x1, y1, x2, y2 = scaled(roi[1:], a)
        across = _interpolated(a.input[int(roi[0])], x1, x2, columns, a, **steps)
        samples = _interpolated(np.moveaxis(across, 1, -1), y1, y2, rows, a, **steps)
        if samples.size:
            pooled[...] = (largest if a.mode == "max" else np.mean)(samples, (2, 4)).swapaxes(1, 2)
    return out


ROI = Base("roi_align", _roi_align, np.float64)

KERNELS = (
    ROI.step("loses the half pixel", FORMULA, scaled=lambda c, a: c * a.spatial_scale),
    ROI.step(
        "shifts before scaling",
        FORMULA,
        scaled=lambda c, a: (c - 0.5 * a.aligned) * a.spatial_scale,
    ),
    ROI.step("widens small aligned boxes", BOUNDARY, extent=lambda length, a: max(length, 1)),
    ROI.step("floor + 1 for ceil", BOUNDARY, count=lambda width: math.floor(width) + 1),
    ROI.step("at most 16 samples a side", LENGTH, count=lambda width: min(math.ceil(width), 16)),
    ROI.step("drops a sample at -1", BOUNDARY, inside=lambda at, size: (at > -1) & (at <= size)),
    ROI.step(
        "drops a sample at the far edge", BOUNDARY, inside=lambda at, size: (at >= -1) & (at < size)
    ),
    ROI.step("repeats the border outside", BOUNDARY, inside=lambda at, size: True),
    ROI.step("float16 weights", PRECISION, fraction=half),
    ROI.step("the maximum starts from 0", RANGE, largest=lambda s, axes: s.max(axes, initial=0)),
    ROI.reads("ignores the batch index", ATTRIBUTE, rois=lambda r: r * [0, 1, 1, 1, 1]),
    ROI.reads("holds four images", LENGTH, rois=lambda r: np.c_[r[:, 0] % 4, r[:, 1:]]),
    ROI.reads(
        "sampling_ratio 1 is adaptive", ATTRIBUTE, sampling_ratio=lambda r: r if r > 1 else -1
    ),
    ROI.reads("sampling_ratio is at most 3", ATTRIBUTE, sampling_ratio=lambda r: min(r, 3)),
    ROI.reads("swaps the output's sides", SHAPE, output_size=lambda size: size[::-1]),
    ROI.skips_tail(64, axis=0),
    ROI.skips_tail(256, axis=1),
    ROI.assumes_contiguous("rois"),
)
