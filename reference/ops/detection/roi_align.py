import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain
from reference.shared.regions import Regions
from reference.shared.sampling import Samples


@ByHand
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
    regions = regions_of(p, input, rois, output_size, spatial_scale, sampling_ratio, aligned, mode)
    return regions.pooled(functools.partial(_pooled, p, mode))


def regions_of(
    p: Precision,
    input: ArrayLike,
    rois: ArrayLike,
    output_size: int | Sequence[int],
    spatial_scale: float,
    sampling_ratio: int,
    aligned: bool,
    mode: str,
) -> Regions:
    domain.one_of("mode", mode, "avg", "max")
    image, boxes = _checked(p, input, rois, mode)
    bins = output_bins(output_size)
    scale = domain.positive("spatial_scale", spatial_scale)
    ratio, aligned = domain.whole("sampling_ratio", sampling_ratio), domain.flag("aligned", aligned)
    return Regions.of(p, image, boxes, bins, scale, ratio, aligned)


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
    p: Precision, mode: str, patch: Array, rows: Samples, cols: Samples
) -> Iterator[Bounded]:
    """The boxes' bins. A second answer follows where rounding can miss a non-finite pixel."""
    count = np.maximum(rows.counts * cols.counts, 1)[:, None, None, None] if mode == "avg" else 1

    def each(choose: Callable[[Samples], Array]) -> list[Array]:
        return [
            axis.summed(choose(axis)) if mode == "avg" else choose(axis) for axis in (rows, cols)
        ]

    def blend(pixels: Array, down: Array, across: Array) -> Array:
        return _blended(pixels, down, across) / count

    true, upper = each(lambda axis: axis.weights), each(lambda axis: axis.upper)
    finite = np.isfinite(patch)
    pixels = np.where(finite, patch, 0)
    size = np.abs(pixels)
    scale, most = blend(size, *true), blend(size, *upper)
    moved = most - scale
    if mode == "max":  # Two products of one moved weight each cover every change in a sample.
        moved = blend(size, upper[0] - true[0], upper[1]) + blend(size, true[0], upper[1] - true[1])
    terms = 4 * count
    bound = (p.error(5) + (terms - 1) * p.u_acc) * most + moved
    overflows = p.overflows(most) | (most * terms > p.accumulator.largest)
    if size.max(initial=0) > p.accumulator.largest / 2:
        lost = blend(1.0 * _steep(p, pixels), *each(lambda axis: axis.touched)) > 0
        overflows, bound = overflows | lost, np.where(lost & (mode == "max"), np.inf, bound)
    found = Bounded(
        value=blend(pixels, *true),
        scale=scale,
        bound=bound + 4 * p.tiny + terms * p.accumulator.tiny,
        overflows=overflows,
    )
    if finite.all():
        yield found
        return
    # A neighbour of weight 0 may still be multiplied, and 0·inf is NaN.
    near = blend(1.0 * ~finite, *each(lambda axis: axis.touched)) > 0
    found = replace(found, overflows=found.overflows | near)
    for weights in (true, each(lambda axis: axis.weights * (2 * axis.weights > axis.upper))):
        value = found.value
        for special in (np.inf, -np.inf, np.nan):
            met = np.isnan(patch) if np.isnan(special) else patch == special
            value = np.where(blend(met, *weights) > 0, value + special, value)
        yield replace(found, value=value)


def _blended(pixels: Array, down: Array, across: Array) -> Array:
    """The largest sample in each bin, as (boxes, channels, bins down, bins across)."""
    (boxes, *ys, height), (_, *xs, width) = down.shape, across.shape
    each = down.reshape(boxes, 1, -1, height) @ pixels @ across.reshape(boxes, 1, -1, width).mT
    if ys[1] == xs[1] == 1:
        return each
    return each.reshape(*pixels.shape[:2], *ys, *xs).max(axis=(3, 5))


def _steep(p: Precision, pixels: Array) -> Array:
    """The pixels whose difference from another of their channel overflows the accumulator."""
    ends = (end(pixels, axis=(2, 3), keepdims=True, initial=0) for end in (np.min, np.max))
    reach = np.maximum(*(np.abs(pixels - end) for end in ends))
    return reach > p.accumulator.largest
