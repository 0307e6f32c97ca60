import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.named import Values, either, narrowed, picked, read, unknown, wide
from reference.shared.interpolation import LINEAR, Filter, Taps, blended, cubic

_OUTSIDE = 4  # This many pixels past the edge, no filter reaches the image.


@Definition
def grid_sample(
    p: Precision,
    input: Values,
    grid: Values,
    *,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tracked:
    """Reads the input at the points of grid, which hold x first. −1 and 1 are the image's edges, or
    with `align_corners` the centres of its outer pixels. Outside, it is zeros, its border, or its
    reflection. Mode nearest takes a half to the even pixel, and bicubic has a = −0.75.

    Domain: input is `(N, C, H, W)` and grid `(N, h, w, 2)`, or without bicubic each has a third
    spatial axis. The image has a pixel, and the grid is finite.

    Bound: that of `interpolate`, for a position that takes six roundings of `(|g| + 1)·n/2`. A
    position that is exact in any order of steps leaves no doubt about its nearest pixel.

    Conventions: ONNX's GridSample calls the modes linear and cubic from opset 20.
    """
    x, points = read(wide(p), "input", input), read(wide(p), "grid", grid)
    domain.one_of("mode", mode, "bilinear", "nearest", "bicubic")
    domain.one_of("padding_mode", padding_mode, "zeros", "border", "reflection")
    aligned = align_corners is not None and domain.flag("align_corners", align_corners)
    domain.has_rank("input", x, *([4] if mode == "bicubic" else [4, 5]))
    sizes = x.shape[2:]
    domain.require(all(sizes), "input must have a pixel")
    fits = len(points.shape) == len(x.shape) and (points.shape[0], points.shape[-1]) == (
        x.shape[0],
        len(sizes),
    )
    domain.require(
        fits,
        f"grid must be ({x.shape[0]}, …, {len(sizes)}) with {len(x.shape)} axes, not {points.shape}",
    )
    domain.require(np.isfinite(points.value).all(), "grid must be finite")
    flat = points.reshape(x.shape[0], math.prod(points.shape[1:-1]), len(sizes))
    axes = [
        _Axis.of(flat[..., -1 - at], size, padding_mode, aligned) for at, size in enumerate(sizes)
    ]
    pixels = x.reshape(*x.shape[:2], math.prod(sizes))
    if mode == "nearest":
        found = replace(_nearest(pixels, axes), p=p)
    else:
        found = narrowed(_filtered(pixels, axes, LINEAR if mode == "bilinear" else cubic(-0.75)), p)
    return found.reshape(*x.shape[:2], *points.shape[1:-1])


@dataclass(frozen=True)
class _Axis:
    """Positions in pixels, as `(N, points)`, and how far rounding can move them."""

    at: Array
    drift: Array
    exact: Array
    size: int
    padding: str
    aligned: bool

    @staticmethod
    def of(g: Tracked, size: int, padding: str, aligned: bool) -> "_Axis":
        half, p = (size - aligned) / 2, g.p
        at = (g.value + 1) * half - 0.5 * (not aligned)
        drift = 6 * p.u * ((g.size + 1) * half + 1) + g.radius * half
        steps = np.stack([g.value + 1, g.value * half, 4 * at + 1, 2 * at + 4 * size])
        exact = p.storage.holds(steps).all(0) & (g.radius == 0) & (np.abs(at) < 1 / p.u)
        if padding == "reflection":
            lost = drift > 1  # Outside the image, a half may be rounded before it is reflected.
            return _Axis(
                np.where(lost, 0, at), drift, exact & (g.size <= 1), size, padding, aligned
            )
        near = np.clip(at, -_OUTSIDE, size + _OUTSIDE)
        drift = np.maximum(drift - np.abs(at - near), 0) + 6 * p.u
        return _Axis(
            near, np.where(p.overflows(2 * at), np.inf, drift), exact, size, padding, aligned
        )

    def padded(self, at: Array) -> Array:
        """The position inside the image that stands for one outside. Under zeros there is none."""
        if self.padding == "reflection" and (span := self.size - self.aligned):
            low = -0.5 * (not self.aligned)
            at = low + span - np.abs((at - low) % (2 * span) - span)
        return at if self.padding == "zeros" else np.clip(at, 0, self.size - 1)


def _gathered(pixels: Tracked, index: Array) -> Tracked:
    """From `(N, C, pixels)` and `(N, points, …)`, to `(N, C, points, …)`."""
    flat = index.reshape(len(index), 1, math.prod(index.shape[1:]))
    found = pixels.moved(lambda array: np.take_along_axis(array, flat, -1))
    return found.reshape(*pixels.shape[:2], *index.shape[1:])


def _nearest(pixels: Tracked, axes: Sequence[_Axis]) -> Tracked:
    def choices(axis: _Axis) -> list[Array]:
        doubt = np.where(axis.exact, 0, np.minimum(axis.drift, 1))
        true, *others = (
            np.rint(axis.padded(axis.at + by * doubt)).astype(np.int64) for by in (0, -1, 1)
        )
        return [true, *(each for each in others if (each != true).any())]

    def taken(places: Sequence[Array]) -> Tracked:
        sizes = [axis.size for axis in axes]
        inside = np.all(
            [(at >= 0) & (at < size) for at, size in zip(places, sizes, strict=True)], 0
        )
        return picked(
            inside[:, None], _gathered(pixels, np.ravel_multi_index(places, sizes, mode="clip")), 0
        )

    found = either(*map(taken, itertools.product(*map(choices, axes))))
    return unknown(found, np.any([axis.drift >= 0.5 for axis in axes], 0)[:, None])


def _filtered(pixels: Tracked, axes: Sequence[_Axis], filter: Filter) -> Tracked:
    found = None
    for axis in axes:
        # It is the same value, from the neighbours that kernels read.
        at = axis.padded(axis.at) if filter is LINEAR else axis.at
        taps = Taps.around(at, axis.drift, filter, pixels.p.u)
        taps = taps.inside(axis.size) if axis.padding == "zeros" else taps
        taps = replace(
            taps, index=np.clip(axis.padded(taps.index), 0, axis.size - 1).astype(np.int64)
        )
        found = found.crossed(taps, axis.size) if found else taps
    assert found
    sums = blended(_gathered(pixels, found.index), found.weight[:, None], found.slack[:, None])
    return unknown(sums, np.any([axis.drift >= 0.5 for axis in axes], 0)[:, None])
