"""Ops on images beside the catalogue's: a norm across channels, grids, folding and deformed windows."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.arithmetic import add, multiply
from reference.numerics.convolution import Geometry
from reference.numerics.functions import power
from reference.numerics.named import Values, narrowed, read, wide
from reference.numerics.products import matmul
from reference.numerics.sums import scattered_total, total
from reference.numerics.tracked import LIKELY_SHARE, joined
from reference.shared.interpolation import LINEAR, Taps, blended
from reference.shared.norms import by_channel
from reference.shared.pooling import Windows

_MOST_SAMPLES = 1 << 17  # At once, since each reads several pixels.


@Definition
def local_response_norm(
    p: Precision, input: Values, *, size: int, alpha: float, beta: float, bias: float
) -> Tracked:
    """`x/(bias + alpha·mean(x²))^beta`, over `size` channels around each, with zeros past the ends.

    Bound: the steps are in float32 or wider. The sum may slide along the channels, gaining one square and
    losing another, and then keeps the roundings of all earlier channels.
    """
    x = read(wide(p), "input", input)
    domain.require(domain.whole("size", size) > 0, f"size must be positive, not {size}")
    rows = by_channel(x).moved(np.matrix_transpose)
    at = Geometry([1], [((size - 1) // 2, size // 2)], [1])
    windows = Windows.sliding(rows.shape[-1:], [size], at, False)
    mean = total(windows.of(multiply(rows, rows), 0), size)
    base = add(multiply(mean, alpha), bias)
    if not p.values_only:
        # An addition meets this channel's sum and the last one's, and a subtraction leaves this one's.
        held = 3 * x.p.u * (base.size + abs(bias) * (bias < 0))
        base = base.but(
            radius=base.radius + np.cumsum(held, -1),
            likely=base.likely + LIKELY_SHARE * np.hypot.accumulate(held, -1),
        )
    found = multiply(rows, power(base, -beta))
    found = found.within(2 * x.p.u * found.size)  # It may be a quotient.
    return narrowed(found.moved(np.matrix_transpose), p).reshape(*x.shape)


@Definition
def affine_grid(
    p: Precision, theta: Values, *, size: Sequence[int], align_corners: bool = False
) -> Tracked:
    """theta, `(N, rank, rank + 1)`, times each pixel's place from −1 to 1, with x first.

    Bound: a place is a start and a multiple of a rounded step, which together take 8 roundings of 1.
    """
    matrices, (count, _, *sizes) = read(p, "theta", theta), size
    domain.has_shape("theta", matrices, (count, len(sizes), len(sizes) + 1))
    domain.require(min(sizes) > align_corners, "an axis has too few pixels to span −1 to 1")
    axes = [(2 * np.arange(n, dtype=p.work) + 1 - n) / (n - align_corners) for n in sizes]
    grid = [*np.meshgrid(*axes, indexing="ij")[::-1], np.ones(sizes)]
    places = Tracked.exact(p, np.stack(grid, -1).reshape(-1, len(grid)))
    places = places.within(np.append(np.full(len(sizes), 8 * p.u), 0), 1 / 3)
    return matmul(places, matrices.moved(np.matrix_transpose)).reshape(count, *sizes, len(sizes))


def folded(columns: Tracked, windows: Windows) -> Tracked:
    """Adds each tap of each window to its pixel. columns is `(N, C·taps, windows)`."""
    *counts, taps = windows.flat.shape
    fits = len(columns.shape) == 3 and (columns.shape[1] % taps, columns.shape[2]) == (
        0,
        math.prod(counts),
    )
    domain.require(fits, f"input must be (N, C·{taps}, {math.prod(counts)}), not {columns.shape}")
    shape = (columns.shape[0], columns.shape[1] // taps)
    planes, pixels = math.prod(shape), math.prod(windows.sizes)
    inside, flat = (each.reshape(-1, taps).T for each in (windows.inside, windows.flat))
    terms = columns.reshape(planes, *inside.shape)[:, inside]
    places = np.arange(planes)[:, None] * pixels + flat[inside]
    zeros = Tracked.exact(columns.p, np.zeros((*shape, *windows.sizes)))
    return scattered_total(zeros, terms, places)


def deformed_convolution(
    x: Tracked,
    weight: Tracked,
    offset: Tracked,
    bias: Tracked | None,
    mask: Tracked | None,
    at: Geometry,
    offset_groups: int,
) -> Tracked:
    """A convolution whose taps are moved by their `offset`, read linearly, and scaled by their `mask`."""
    (count, channels, *sizes), (outputs, depth, *kernel) = x.shape, weight.shape
    divide = min(at.groups, offset_groups) > 0 and not (
        channels % offset_groups or outputs % at.groups or channels != depth * at.groups
    )
    domain.require(divide, f"its groups do not fit {channels} channels and weights {weight.shape}")
    axes = Windows.sliding(sizes, kernel, at, False).places
    shape, taps, rank = [len(each) for each in axes], math.prod(kernel), len(sizes)
    domain.has_shape("offset", offset, (count, offset_groups * taps * rank, *shape))
    domain.require(np.isfinite(offset.value).all(), "offset must be finite")
    if mask:
        domain.has_shape("mask", mask, (count, offset_groups * taps, *shape))
    if bias:
        domain.has_shape("bias", bias, (outputs,))
    places = math.prod(shape)
    index = np.indices((*kernel, *shape)).reshape(2, rank, taps, places)
    starts = np.stack([each[index[1, axis], index[0, axis]] for axis, each in enumerate(axes)], 1)
    offset = offset.reshape(count, offset_groups, taps, rank, places)
    mask = mask and mask.reshape(count, offset_groups, 1, taps, places)
    pixels = x.reshape(count, offset_groups, channels // offset_groups, math.prod(sizes))
    filters = weight.reshape(1, at.groups, outputs // at.groups, depth * taps)

    def part(some: slice) -> Tracked:
        samples = _sampled(pixels, sizes, starts[..., some], offset[..., some])
        samples = multiply(samples, mask[..., some]) if mask else samples
        length = samples.shape[-1]
        found = matmul(filters, samples.reshape(count, at.groups, depth * taps, length))
        found = found.reshape(count, outputs, length)
        return add(found, bias.reshape(outputs, 1)) if bias else found

    step = max(_MOST_SAMPLES // max(count * channels * taps, 1), 1)
    parts = [part(slice(first, first + step)) for first in range(0, places, step)]
    return joined(parts, lambda each: np.concatenate(each, -1)).reshape(count, outputs, *shape)


def _sampled(pixels: Tracked, sizes: Sequence[int], starts: Array, offset: Tracked) -> Tracked:
    """From `(N, G, C, pixels)` and `(N, G, taps, rank, places)`, to `(N, G, C, taps, places)`."""

    def along(axis: int) -> Taps:
        moved, u = offset[..., axis, :], pixels.p.u
        at = np.clip(starts[:, axis] + moved.value, -3, sizes[axis] + 2)
        taps = Taps.around(at, 2 * u * (np.abs(at) + 1) + moved.radius, LINEAR, u)
        taps = _touched(taps.inside(sizes[axis]))
        return replace(taps, index=np.clip(taps.index, 0, sizes[axis] - 1))

    taps = functools.reduce(
        lambda found, axis: found.crossed(along(axis), sizes[axis]), range(1, len(sizes)), along(0)
    )
    flat = taps.index.reshape(*pixels.shape[:2], 1, math.prod(taps.index.shape[2:]))
    near = pixels.moved(lambda array: np.take_along_axis(array, flat, -1))
    near = near.reshape(*pixels.shape[:3], *taps.index.shape[2:])
    if pixels.p.values_only:
        return Tracked((near.value * taps.weight[:, :, None]).sum(-1), pixels.p)
    return blended(near, taps.weight[:, :, None], taps.slack[:, :, None])


def _touched(taps: Taps) -> Taps:
    """Without as many as no position needs."""
    most = np.count_nonzero(taps.slack, axis=-1).max(initial=1)
    order = np.argsort(taps.slack == 0, -1, kind="stable")[..., :most]
    return Taps(*(np.take_along_axis(each, order, -1) for each in vars(taps).values()))
