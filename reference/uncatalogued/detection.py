"""The largest pixel of each bin of a box, as ONNX's RoiAlign and MaxRoiPool take it."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, Tracked, domain
from reference.numerics.named import either
from reference.ops.detection.roi_align import regions_of, roi_align
from reference.shared.regions import Regions
from reference.shared.sampling import Samples


@ByHand
def roi_align_by_maximum(
    p: Precision,
    input: ArrayLike,
    rois: ArrayLike,
    *,
    output_size: Sequence[int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
) -> Bounded:
    """ONNX's cases take the largest weighted pixel, and its text the largest sample. Either is right."""
    found = largest_products(
        p, regions_of(p, input, rois, output_size, spatial_scale, sampling_ratio, aligned, "max")
    )
    other = roi_align.formula(
        p,
        input,
        rois,
        output_size=output_size,
        spatial_scale=spatial_scale,
        sampling_ratio=sampling_ratio,
        aligned=aligned,
        mode="max",
    )
    return replace(
        found, alternatives=lambda: [*found.alternatives(), other, *other.alternatives()]
    )


def largest_products(p: Precision, regions: Regions) -> Bounded:
    """The largest of each sample's four products of a weight and a pixel, instead of their sum."""
    return regions.pooled(functools.partial(_pooled, p))


def _pooled(p: Precision, patch: Array, rows: Samples, columns: Samples) -> Iterator[Bounded]:
    (y, down), (x, across) = _neighbours(rows), _neighbours(columns)
    box = np.arange(len(patch)).reshape(-1, 1, 1, 1, 1)
    # As (channels, boxes, bins down, their pixels, bins across, their pixels).
    pixels = patch.swapaxes(0, 1)[:, box, y[..., None, None], x[:, None, None]]
    products = pixels * down[..., None, None] * across[:, None, None]
    value = products.max(axis=(3, 5)).swapaxes(0, 1)
    size = np.broadcast_to(np.abs(patch).max(axis=(2, 3), keepdims=True), value.shape)
    moved = sum((a.upper - a.weights).max(axis=(1, 2, 3), keepdims=True) for a in (rows, columns))
    yield Bounded(value, size, (2 * moved + p.error(3)) * size + 4 * p.tiny)


def _neighbours(samples: Samples) -> tuple[Array, Array]:
    """The two pixels of each sample in a bin, and their weights. At the edge, one has weight 0."""
    weights = np.pad(samples.weights, [(0, 0), (0, 0), (0, 0), (0, 1)])
    nearest = np.argsort(-weights, axis=3, kind="stable")[..., :2]
    pixels = np.minimum(nearest, samples.weights.shape[3] - 1)
    shape = (*weights.shape[:2], -1)
    return pixels.reshape(shape), np.take_along_axis(weights, nearest, 3).reshape(shape)


def max_roi_pool(x: Tracked, rois: Tracked, bins: Sequence[int], scale: float) -> Tracked:
    """Fast R-CNN's pool. Corners are rounded to pixels, a bin takes each pixel that it touches, and an empty
    one is 0. A bin's size is rounded, so one that ends between two pixels may take the next one too.
    """
    domain.has_rank("input", x, 4)
    domain.has_shape("rois", rois, (*rois.shape[:1], 5))
    domain.require(x.is_exact and rois.is_exact, "its input must be known exactly")
    domain.require(len(bins) == 2 and min(bins) > 0, "pooled_shape must be two positive sizes")
    domain.require(np.isfinite(rois.value).all(), "rois must be finite")
    domain.no_nan("its input", x.value)
    images = rois.value[:, 0].astype(np.int64)
    named = (images >= 0) & (images < x.shape[0])
    domain.require(named.all(), "rois must start with the index of an image in input")
    scaled = rois.value[:, 1:] * scale

    def pooled(corners: Array, may_widen: bool) -> Tracked:
        ends = np.trunc(corners + np.copysign(0.5, corners)).astype(np.int64)
        found = np.zeros((len(images), x.shape[1], *bins), x.p.work)
        for box, (left, top, right, bottom) in enumerate(ends.tolist()):
            for row, down in enumerate(_bins(top, bottom, bins[0], may_widen)):
                strip = x.value[images[box], :, down]
                line = strip.max(1, initial=-np.inf)
                for column, across in enumerate(_bins(left, right, bins[1], may_widen)):
                    if strip[:, :, across].size:
                        found[box, :, row, column] = line[:, across].max(-1)
        return Tracked(found, x.p)

    if x.p.values_only:
        return pooled(scaled, False)
    # The product that gives a corner is rounded before the corner is.
    nearest = scaled.astype(np.float32) if x.p.storage.digits <= 24 else scaled
    return either(pooled(nearest, False), pooled(nearest, True))


def _bins(first: int, last: int, count: int, may_widen: bool) -> Iterator[slice]:
    size = max(last - first + 1, 1)
    odd = count // math.gcd(size, count)
    doubt = may_widen and odd & (odd - 1) != 0
    for at in range(count):
        low = (at * size - (doubt and at > 0)) // count
        high = -(-((at + 1) * size + doubt) // count)
        yield slice(max(first + low, 0), max(first + high, 0))
