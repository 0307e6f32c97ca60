"""Pooling, and RoiAlign with its samples as four weighted corners or as three interpolations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.honest.arithmetic import (
    DIVIDE_FIRST,
    FLUSHED,
    KAHAN,
    LANES,
    PLAIN,
    SEQUENTIAL,
    WIDE,
    Arithmetic,
    kernels,
)
from reference.numerics import Array


def _pool(arithmetic: Arithmetic, input: Array) -> Array:
    pixels = math.prod(input.shape[-2:])
    return arithmetic.mean(input.reshape(*input.shape[:-2], 1, 1, pixels), pixels, -1)


def _pool_by_rows(arithmetic: Arithmetic, input: Array) -> Array:
    rows = arithmetic.mean(input, input.shape[-1], -1)
    return arithmetic.mean(rows, input.shape[-2], -1)[..., None, None]


@dataclass(frozen=True)
class _Taps:
    """For each sample along one axis: its two pixels, and the share of the higher one."""

    low: Array
    high: Array
    share: Array
    inside: Array

    @staticmethod
    def of(start: Array, end: Array, bins: int, ratio: int, aligned: bool, pixels: int) -> "_Taps":
        step = np.maximum(end - start, 0 if aligned else 1) / bins
        count = ratio if ratio > 0 else math.ceil(step)
        edges = start + np.arange(bins, dtype=step.dtype)[:, None] * step
        at = (edges + (np.arange(count, dtype=step.dtype) + 0.5) * step / count).ravel()
        clamped = np.clip(at, 0, pixels - 1)
        low = clamped.astype(np.int64)
        inside = (at >= -1) & (at <= pixels)
        return _Taps(low, np.minimum(low + 1, pixels - 1), clamped - np.floor(clamped), inside)


def _corners(image: Array, y: _Taps, x: _Taps) -> Array:
    rows = ((y.low, 1 - y.share), (y.high, y.share))
    columns = ((x.low, 1 - x.share), (x.high, x.share))
    a, b, c, d = (
        np.outer(down, across) * image[:, row[:, None], column]
        for row, down in rows
        for column, across in columns
    )
    return a + b + c + d


def _separable(image: Array, y: _Taps, x: _Taps) -> Array:
    rows = image[:, y.low] * (1 - y.share[:, None]) + image[:, y.high] * y.share[:, None]
    return rows[..., x.low] * (1 - x.share) + rows[..., x.high] * x.share


def _lerps(image: Array, y: _Taps, x: _Taps) -> Array:
    columns = image[..., x.low] + (image[..., x.high] - image[..., x.low]) * x.share
    return columns[:, y.low] + (columns[:, y.high] - columns[:, y.low]) * y.share[:, None]


def _roi_align(
    sampled: Callable[[Array, _Taps, _Taps], Array],
    arithmetic: Arithmetic,
    input: Array,
    rois: Array,
    output_size: tuple[int, int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Array:
    (height, width), channels = output_size, input.shape[1]
    found = np.zeros((len(rois), channels, height, width), input.dtype)
    for k, (x1, y1, x2, y2) in enumerate(rois[:, 1:] * spatial_scale - 0.5 * aligned):
        y = _Taps.of(y1, y2, height, sampling_ratio, aligned, input.shape[2])
        x = _Taps.of(x1, x2, width, sampling_ratio, aligned, input.shape[3])
        samples = np.where(np.outer(y.inside, x.inside), sampled(input[int(rois[k, 0])], y, x), 0)
        if samples.size:
            grids = samples.reshape(channels, height, len(y.low) // height, width, -1)
            bins = grids.swapaxes(2, 3).reshape(channels, height, width, -1)
            found[k] = bins.max(-1) if mode == "max" else arithmetic.mean(bins, bins.shape[-1], -1)
    return found


KERNELS = (
    *kernels(
        "global_avg_pool",
        plain=(_pool, WIDE, PLAIN, FLUSHED, KAHAN, DIVIDE_FIRST),
        rows=(_pool_by_rows, LANES),
    ),
    *kernels(
        "roi_align",
        plain=(partial(_roi_align, _corners), WIDE, SEQUENTIAL),
        separable=(partial(_roi_align, _separable), FLUSHED),
        lerps=(partial(_roi_align, _lerps), DIVIDE_FIRST),
    ),
)
