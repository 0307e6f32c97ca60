"""What ONNX's own definitions give."""

import functools
from collections.abc import Iterator

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import formula, real
from reference.numerics import Array, Bounded, Precision
from reference.shared.regions import Regions
from reference.shared.sampling import Samples


@formula
def max_of_weighted_pixels(case: Case, p: Precision) -> Bounded:
    """RoiAlign's max takes the largest of a sample's four products, instead of their sum."""
    attrs = (case.attrs[k] for k in ("output_size", "spatial_scale", "sampling_ratio", "aligned"))
    regions = Regions.of(p, real(case, p), real(case, p, "rois"), *attrs)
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
