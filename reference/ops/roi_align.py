import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference import domain
from reference.answers import Bounded
from reference.definition import Definition
from reference.precision import Array, Precision
from reference.sampling import Samples, Span


@Definition
def roi_align(
    p: Precision,
    input: ArrayLike,
    rois: ArrayLike,
    *,
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    mode: str = "avg",
) -> Bounded:
    """torchvision's RoiAlign: the mean, or with mode max the largest, of a grid of bilinear samples
    in each bin. A sample more than a pixel outside the image is 0, and so is a bin with no samples.

    Domain: input is `(N,C,H,W)` with at least one pixel. rois is `(K,5)`: a batch index, then finite
    corners that are not reversed. Under max the input is finite, since 0·inf would put NaN in a max.

    Bound: S is the mean of `Σ weight·|pixel|` over the samples. A term takes five roundings (two
    weights, two products, the division), and the 4 terms of each sample may be added in any order.
    A position is known to `12·u_acc·(|x1| + |x2| + 1)`, and each weight may change by that much.
    Unless the arithmetic is exact, a sample that close to the image's edge may count or not, and a
    grid count that close to an integer may round either way. A sample may be taken as
    `a + w·(b − a)`, so a bin may be non-finite where a difference of pixels overflows the
    accumulator. A max can lose such a sample, and any result conforms there.

    Conventions: ONNX takes the batch indices as an input of their own. It has no half-pixel shift
    before opset 16, and from 16 it shifts by default, where torchvision does not. ONNX's max is the
    largest weighted pixel, TVM's the largest interpolated sample, and torchvision has none. TOPI
    leaves the shift to its caller.
    """
    domain.one_of("mode", mode, "avg", "max")
    image, boxes = _checked(p, input, rois, mode)
    bins = output_bins(output_size)
    scale = domain.positive("spatial_scale", spatial_scale)
    ratio, aligned = domain.whole("sampling_ratio", sampling_ratio), domain.flag("aligned", aligned)

    def choices(box: Array) -> Iterator[Bounded]:
        down, across = (Span.of(p, box[i], box[i + 2], scale, aligned) for i in (2, 1))
        for rows in down.samplings(bins[0], ratio, image.shape[2]):
            for columns in across.samplings(bins[1], ratio, image.shape[3]):
                patch = image[int(box[0]), :, rows.window, columns.window]
                yield from _pooled(p, patch, rows, columns, mode)

    shape = (len(boxes), image.shape[1], *bins)
    true = [next(choices(box)) for box in boxes]

    def alternatives() -> Iterator[Bounded]:
        others = [itertools.islice(choices(box), 1, None) for box in boxes]
        for found in itertools.zip_longest(*others):
            yield _stacked(p, [new or old for new, old in zip(found, true, strict=True)], shape)

    return replace(_stacked(p, true, shape), alternatives=alternatives)


def output_bins(output_size: int | Sequence[int]) -> tuple[int, int]:
    sizes = output_size if isinstance(output_size, Sequence | np.ndarray) else [output_size] * 2
    domain.require(len(sizes) == 2, f"output_size must be (h, w), not {output_size!r}")
    height, width = (domain.whole("output_size", size) for size in sizes)
    domain.require(height > 0 and width > 0, "output_size must be positive")
    return height, width


def _checked(p: Precision, input: ArrayLike, rois: ArrayLike, mode: str) -> tuple[Array, Array]:
    image, boxes = p.real("input", input), p.real("rois", rois)
    domain.has_rank("input", image, 4)
    domain.require(image.shape[2] and image.shape[3], "input must have at least one pixel")
    domain.require(mode == "avg" or np.isfinite(image).all(), "input must be finite under max")
    shaped = boxes.ndim == 2 and boxes.shape[1] == 5
    domain.require(shaped, f"rois must have shape (K, 5), not {boxes.shape}")
    domain.require(np.isfinite(boxes).all(), "rois must be finite")
    batch = boxes[:, 0]
    named = (batch == np.floor(batch)) & (batch >= 0) & (batch < len(image))
    domain.require(named.all(), "rois must start with the index of an image in input")
    domain.require((boxes[:, 3:] >= boxes[:, 1:3]).all(), "rois must not have reversed corners")
    return image, boxes


def _pooled(
    p: Precision, patch: Array, rows: Samples, cols: Samples, mode: str
) -> Iterator[Bounded]:
    """One box's bins. A second answer follows where rounding can miss a non-finite pixel."""
    count = rows.weights.shape[1] * cols.weights.shape[1]
    if not count:
        yield Bounded.exact(np.zeros((len(patch), len(rows.weights), len(cols.weights)), p.work))
        return

    def blend(pixels: Array, down: Array = rows.weights, across: Array = cols.weights) -> Array:
        if mode == "avg":
            return down.sum(axis=1) @ pixels @ across.sum(axis=1).T / count
        each = np.concatenate(down) @ pixels @ np.concatenate(across).T
        return each.reshape(len(pixels), *down.shape[:2], *across.shape[:2]).max(axis=(2, 4))

    finite = np.isfinite(patch)
    pixels = np.where(finite, patch, 0)
    size = np.abs(pixels)
    scale, most = blend(size), blend(size, rows.upper, cols.upper)
    # Two products of one moved weight each cover every change, cross term included.
    moved = blend(size, rows.upper - rows.weights, cols.upper)
    moved = moved + blend(size, rows.weights, cols.upper - cols.weights)
    terms = 4 * (count if mode == "avg" else 1)
    bound = (p.error(5) + (terms - 1) * p.u_acc) * most + moved
    overflows = p.overflows(most) | (most * terms > p.accumulator.largest)
    if (steep := _steep(p, pixels)).any():
        lost = blend(1.0 * steep, rows.touched, cols.touched) > 0
        overflows, bound = overflows | lost, np.where(lost & (mode == "max"), np.inf, bound)
    found = Bounded(
        value=blend(pixels),
        scale=scale,
        bound=bound + 4 * p.tiny + terms * p.accumulator.tiny,
        overflows=overflows,
    )
    if finite.all():
        yield found
        return
    # A neighbour of weight 0 may still be multiplied, and 0·inf is NaN.
    near = blend(1.0 * ~finite, rows.touched, cols.touched) > 0
    found = replace(found, overflows=found.overflows | near)
    surely = (axis.weights * (2 * axis.weights > axis.upper) for axis in (rows, cols))
    for weights in ((rows.weights, cols.weights), tuple(surely)):
        value = found.value
        for special in (np.inf, -np.inf, np.nan):
            met = np.isnan(patch) if np.isnan(special) else patch == special
            value = np.where(blend(met, *weights) > 0, value + special, value)
        yield replace(found, value=value)


def _steep(p: Precision, pixels: Array) -> Array:
    """The pixels whose difference from another of their channel overflows the accumulator."""
    ends = (end(pixels, axis=(1, 2), keepdims=True, initial=0) for end in (np.min, np.max))
    reach = np.maximum(*(np.abs(pixels - end) for end in ends))
    return reach > p.accumulator.largest


def _stacked(p: Precision, boxes: Sequence[Bounded], shape: tuple[int, ...]) -> Bounded:
    value, scale, bound = (np.empty(shape, p.work) for _ in range(3))
    overflows = np.empty(shape, bool)
    for k, box in enumerate(boxes):
        value[k], scale[k], bound[k], overflows[k] = box.value, box.scale, box.bound, box.overflows
    return Bounded(value, scale, bound, overflows=overflows)
