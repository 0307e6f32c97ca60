"""What ONNX means by RoiAlign's max mode."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from conformance.case import Case
from conformance.ledger.model import Model
from reference.answers import Answer, Bounded
from reference.precision import Array, Precision
from reference.sampling import Samples, Span


def max_of_weighted_pixels(model: Model) -> Model:
    """RoiAlign's max takes the largest of a sample's four products, instead of their sum."""
    return replace(model, derive=_derive)


def _derive(case: Case, p: Precision) -> tuple[Answer, ...]:
    image, rois = (p.real(name, case.inputs[name]) for name in ("input", "rois"))
    if not len(rois):
        return case.answers(p)
    true = [next(_choices(p, image[int(box[0])], box, case)) for box in rois]

    def alternatives() -> Iterator[Bounded]:
        others = [itertools.islice(_choices(p, image[int(b[0])], b, case), 1, None) for b in rois]
        for found in itertools.zip_longest(*others):
            yield _stacked([new or old for new, old in zip(found, true, strict=True)])

    return (replace(_stacked(true), alternatives=alternatives),)


def _choices(p: Precision, image: Array, box: Array, case: Case) -> Iterator[Bounded]:
    attrs = case.attrs
    bins, ratio = attrs["output_size"], attrs["sampling_ratio"]
    down, across = (
        Span.of(p, box[i], box[i + 2], attrs["spatial_scale"], attrs["aligned"]) for i in (2, 1)
    )
    for rows in down.samplings(bins[0], ratio, image.shape[1]):
        for columns in across.samplings(bins[1], ratio, image.shape[2]):
            yield _pooled(p, image[:, rows.window, columns.window], rows, columns)


def _pooled(p: Precision, patch: Array, rows: Samples, columns: Samples) -> Bounded:
    if not (rows.weights.size and columns.weights.size):
        return Bounded.exact(np.zeros((len(patch), len(rows.weights), len(columns.weights))))
    (y, down), (x, across) = _neighbours(rows), _neighbours(columns)
    products = patch[:, y[..., None, None], x] * down[..., None, None] * across
    value = products.max(axis=(2, 4))
    size = np.broadcast_to(np.abs(patch).max(axis=(1, 2), keepdims=True), value.shape)
    moved = sum((axis.upper - axis.weights).max() for axis in (rows, columns))
    return Bounded(value, size, (2 * moved + p.error(3)) * size + 4 * p.tiny)


def _neighbours(samples: Samples) -> tuple[Array, Array]:
    """The two pixels of each sample in a bin, and their weights. At the edge, one has weight 0."""
    weights = np.pad(samples.weights, [(0, 0), (0, 0), (0, 1)])
    nearest = np.argsort(-weights, axis=2, kind="stable")[..., :2]
    pixels = np.minimum(nearest, samples.weights.shape[2] - 1)
    bins = len(weights)
    return pixels.reshape(bins, -1), np.take_along_axis(weights, nearest, 2).reshape(bins, -1)


def _stacked(boxes: Sequence[Bounded]) -> Bounded:
    value, scale, bound = (
        np.stack([getattr(box, name) for box in boxes]) for name in ("value", "scale", "bound")
    )
    return Bounded(value, scale, bound)
