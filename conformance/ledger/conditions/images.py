"""Predicates and models for pools, resizing, sampling and padding."""

import functools
from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.inputs.build import example_case
from conformance.ledger.model import Model, formula_of, tracked
from conformance.ledger.observed import Observed
from conformance.ops.forms.arguments import each
from reference.numerics import Answer, Array, Precision, domain
from reference.numerics.arithmetic import multiply
from reference.numerics.named import either, narrowed, picked, read, unknown, wide
from reference.numerics.tracked import Tracked
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.pooling import Windows
from reference.shared.resizing import filtered, nearest


def keeps_the_size_of_an_axis(seen: Observed) -> bool:
    """A scale_factor other than 1 leaves an axis as long as it was."""
    return _factors(seen.case, kept=1.0) != _factors(seen.case)


def copies_an_axis_of_the_same_size(model: Model) -> Model:
    """Takes a scale_factor for 1 where it leaves the axis as long as it was."""
    return model.with_attributes(scale_factor=_factors(model.case, kept=1.0))


def _factors(case: Case, kept: float | None = None) -> tuple[float, ...]:
    sizes = case.inputs["input"].shape[2:]
    pairs = zip(sizes, each(case.attrs["scale_factor"] or 1.0, len(sizes)), strict=True)
    return tuple(kept if kept and int(size * by) == size else by for size, by in pairs)


def result_is_one_wide(seen: Observed) -> bool:
    """The backend's output has a last axis of size 1."""
    return seen.actual is not None and seen.actual.shape[-1:] == (1,)


def repeats_the_first_row(model: Model) -> Model:
    """Weights every row of the result as it does the first."""

    def formula(case: Case, p: Precision) -> Tracked:
        found: Tracked = formula_of(case, p)
        return found.moved(lambda array: np.broadcast_to(array[..., :1, :], array.shape))

    return model.computing(formula)


def resizes_from_the_corner(model: Model) -> Model:
    """Reads pixel i at `i·r`, with no half-pixel shift."""

    def formula(case: Case, p: Precision) -> Tracked:
        x, attrs = tracked(case, wide(p)), case.attrs
        counts = formula_of(case, p).shape[2:]
        for axis, (count, by) in enumerate(zip(counts, _factors(case), strict=True), 2):
            ratio = (
                x.shape[axis] / count
                if attrs["size"] or attrs["recompute_scale_factor"]
                else 1 / by
            )
            x = filtered(x, axis, np.arange(count, dtype=p.work) * ratio, LINEAR, 1, False)
        return narrowed(x, p)

    return model.computing(formula)


def ignores_antialias(model: Model) -> Model:
    """Never widens its filter. Bicubic keeps a = −0.5 and its cut at the edge."""

    def formula(case: Case, p: Precision) -> Tracked:
        x, counts = tracked(case, wide(p)), formula_of(case, p).shape[2:]
        filter = cubic(-0.5) if case.attrs["mode"] == "bicubic" else LINEAR
        for axis, count in enumerate(counts, 2):
            at = (np.arange(count, dtype=p.work) + 0.5) * x.shape[axis] / count - 0.5
            x = (
                filtered(x, axis, at, filter, 1, False)
                if filter is LINEAR
                else either(*(filtered(x, axis, at, filter, 1, cut) for cut in (True, False)))
            )
        return narrowed(x, p)

    return model.computing(formula)


def has_no_antialias(model: Model) -> Model:
    """Resizes as without `antialias`, but that bicubic keeps a = −0.5."""

    def formula(case: Case, p: Precision) -> Tracked:
        x, counts = tracked(case, wide(p)), formula_of(case, p).shape[2:]
        filter = cubic(-0.5) if case.attrs["mode"] == "bicubic" else LINEAR
        by_scale = case.attrs["scale_factor"] and not case.attrs["recompute_scale_factor"]
        for axis, (count, factor) in enumerate(zip(counts, _factors(case), strict=True), 2):
            step = 1 / factor if by_scale else x.shape[axis] / count
            at = (np.arange(count, dtype=p.work) + 0.5) * step - 0.5
            x = filtered(x, axis, at, filter, 1, False)
        return narrowed(x, p)

    return model.computing(formula)


def rounds_up_where_it_shrinks(model: Model) -> Model:
    """Takes the pixel at or after `i·n/m` on an axis that shrinks, and not the one at or before it."""

    def formula(case: Case, p: Precision) -> Tracked:
        x, counts = tracked(case, p), formula_of(case, p).shape[2:]
        for axis, (count, factor) in enumerate(zip(counts, _factors(case), strict=True), 2):
            size = x.shape[axis]
            scale = np.float32(factor if case.attrs["scale_factor"] else count / size)
            at = np.arange(count, dtype=np.float32) / scale
            places = np.minimum(np.ceil(at) if scale < 1 else np.floor(at), size - 1).astype(int)
            x = x.moved(functools.partial(np.take, indices=places, axis=axis))
        return x

    return model.computing(formula)


def enlarges_an_axis(seen: Observed) -> bool:
    """The backend's output is higher or wider than the input."""
    sizes = seen.case.inputs["input"].shape[-2:]
    return seen.compared is not None and bool(np.greater(seen.compared.shape[-2:], sizes).any())


def aligns_a_single_pixel(seen: Observed) -> bool:
    """Corners are aligned, and the backend's output has a spatial axis of size 1."""
    return bool(seen.case.attrs["align_corners"]) and _gives_one_pixel(seen)


def antialiases_or_gives_one_pixel(seen: Observed) -> bool:
    """A resize has `antialias`, or the backend's output has a spatial axis of size 1."""
    return seen.case.attrs["antialias"] or _gives_one_pixel(seen)


def _gives_one_pixel(seen: Observed) -> bool:
    return seen.actual is not None and 1 in seen.actual.shape[2:]


def keeps_the_examples_windows(model: Model) -> Model:
    """Adds as many pixels of each adaptive window as the longest had in the export's example, and
    takes the windows to be of one length if they were there.
    """

    def formula(case: Case, p: Precision) -> Tracked:
        x, counts = tracked(case, p), formula_of(case, p).shape[-2:]
        example = example_case(case.variant()).inputs["input"].shape[-2:]
        if not any(np.remainder(example, counts)):
            kernel = np.floor_divide(example, counts).tolist()
            return reference.avg_pool2d.formula(p, x, kernel_size=kernel)
        # Only where the example's windows differ in length is the sum unrolled.
        unrolled = any(_further(*sizes) == 2 for sizes in zip(example, counts, strict=True))
        sides = zip(x.shape[-2:], counts, example, strict=True)
        axes = [_baked(*sizes, unrolled) for sizes in sides]
        if not all(lengths.all() for _, lengths in axes):
            return Tracked.exact(p, np.zeros((*x.shape[:-2], *counts)))
        windows = Windows(x.shape[-2:], [places for places, _ in axes])
        return windows.means(x, np.multiply.outer(*(lengths for _, lengths in axes)))

    return model.computing(formula)


def _further(example: int, count: int) -> int:
    over = example % count
    return 0 if not over else 1 if count % over == 0 else 2


def _baked(size: int, count: int, example: int, unrolled: bool) -> tuple[Array, Array]:
    """One axis's places, and the lengths that it divides by."""
    more, starts = _further(example, count), np.arange(count) * size // count
    longest = size if not unrolled else example if more == 2 else min(example, size)
    taps = np.arange(longest // count + more)
    if more < 2:
        return starts[:, None] + taps, np.full(count, size // count + more)
    lengths = -(-np.arange(1, count + 1) * size // count) - starts
    return np.where(taps < lengths[:, None], starts[:, None] + taps, -1), lengths


def differs_from_the_example(seen: Observed) -> bool:
    """The program has dynamic shapes, and was exported with an image of another size."""
    example = example_case(seen.case.variant()).inputs["input"]
    return not seen.case.static and example.shape[-2:] != seen.case.inputs["input"].shape[-2:]


def takes_the_grid_channels_first(model: Model) -> Model:
    """Reads a grid's second axis as x and y, and its last two as the result's."""
    grid = model.case.inputs["grid"]
    domain.require(grid.shape[1] > 1, "it reads past the grid")
    return replace(model, case=model.case.with_inputs(grid=np.moveaxis(grid[:, :2], 1, -1)))


def grid_has_one_row(seen: Observed) -> bool:
    """The grid's second axis has size 1."""
    return seen.case.inputs["grid"].shape[1] == 1


def point_is_beyond(seen: Observed, pixels: float) -> Array:
    """The point lies this many pixels or more from the image's corner."""
    sizes = seen.case.inputs["input"].shape[:1:-1]
    beyond = np.abs(widened(seen.case.inputs["grid"]) + 1) >= 2 * pixels / np.array(sizes)
    return np.expand_dims(beyond.any(-1), 1)


def taps_outside_with_first_pixel_not_finite(seen: Observed) -> Array:
    """A tap of the point may lie outside the image, and the first pixel of its channel is not finite."""
    image, grid = (widened(seen.case.inputs[name]) for name in ("input", "grid"))
    sizes = np.array(image.shape[:1:-1])
    reach = 2 if seen.case.attrs["mode"] == "bicubic" else 1
    spans = sizes - 1 if seen.case.attrs["align_corners"] else sizes
    outside = (np.abs(grid) * spans / 2 >= (sizes + 1) / 2 - reach).any(-1)
    return np.expand_dims(outside, 1) & ~np.isfinite(image[:, :, *[slice(1)] * len(sizes)])


def misread_point_is_beyond(seen: Observed, pixels: float) -> Array | bool:
    """The point lies this many pixels away in a 2×2 grid that is read channels first."""
    grid = seen.case.inputs["grid"]
    if grid.shape[1:] != (2, 2, 2):
        return False
    misread = seen.case.with_inputs(grid=np.moveaxis(grid, 1, -1))
    return point_is_beyond(replace(seen, case=misread), pixels)


def rounds_the_next_pixels_place(model: Model) -> Model:
    """Rounds the place of a point's next pixel, so that far away its two weights add up to 0 or 2."""

    def formula(case: Case, p: Precision) -> Tracked:
        grid = rounded(case.inputs["grid"], "float64" if case.dtype == "float64" else "float32")
        sizes = np.array(case.inputs["input"].shape[:1:-1], grid.dtype)
        aligned = case.attrs["align_corners"]
        first = np.floor((grid + 1) / 2 * (sizes - 1) if aligned else ((grid + 1) * sizes - 1) / 2)
        total = np.expand_dims((first + 1 - first).prod(-1), 1)
        right = formula_of(case, p)
        return picked(total == 1, right, multiply(right, read(p, "total", total)))

    return model.computing(formula)


def positions_in_dtype(model: Model) -> Model:
    """Works out each position of a grid_sample in the dtype, and then rounds each weight and step to it."""

    def formula(case: Case, p: Precision) -> Tracked:
        sizes = np.array(case.inputs["input"].shape[:1:-1]) - bool(case.attrs["align_corners"])
        grid, shift = tracked(case, p, "grid"), 0.5 * (not case.attrs["align_corners"])
        at = (grid.value + 1) * sizes / 2
        # The sum with 1, the product and the shift are each rounded.
        off = (
            p.u
            * (2 * np.abs(at) + np.abs(at - shift) + np.abs(grid.value) * sizes / 2)
            * 2
            / np.maximum(sizes, 1)
        )
        found = formula_of(case, p, grid=replace(grid, radius=off, likely=off))
        size = formula_of(case, p, input=np.abs(widened(case.inputs["input"]))).size
        found = found.within(p.error(8) * (size + found.radius) + 4 * p.tiny)
        return unknown(found, np.expand_dims(p.overflows(2 * at).any(-1), 1))

    return model.computing(formula)


def cuts_an_axis(seen: Observed) -> bool:
    """A size of the padding is negative."""
    return min(seen.case.attrs["pad"]) < 0


def cuts_after_padding(model: Model) -> Model:
    """Pads the whole axis, and then cuts it."""

    def formula(case: Case, p: Precision) -> Tracked:
        sides = np.array(case.attrs["pad"])
        whole = formula_of(case, p, pad=np.maximum(sides, 0))
        return formula_of(case, p, input=whole, pad=np.minimum(sides, 0), mode="constant")

    return model.computing(formula)


def wraps_the_uncut_axis(model: Model) -> Model:
    """Wraps what a cut has removed, and keeps nothing of an axis that is cut only at its start."""

    def formula(case: Case, p: Precision) -> Tracked:
        x = tracked(case, p)
        for axis, (low, high) in enumerate(
            np.reshape(case.attrs["pad"], (-1, 2))[::-1].tolist(), 2
        ):
            every = np.arange(x.shape[axis])
            middle = every[max(-low, 0) : min(high, 0)] if min(low, high) < 0 else every
            places = np.concatenate(
                [every[-low:] if low > 0 else every[:0], middle, every[: max(high, 0)]]
            )
            x = x[(*[slice(None)] * axis, places)]
        return x

    return model.computing(formula)


def rounds_half_pixels(model: Model) -> Model:
    """Takes the pixel nearest to `(i + ½)·n/m − ½`, and either of two that are as near."""

    def formula(case: Case, p: Precision) -> Tracked:
        x = tracked(case, wide(p))
        for axis, count in enumerate(formula_of(case, p).shape[2:], 2):
            at = (np.arange(count, dtype=p.work) + 0.5) * x.shape[axis] / count
            x = nearest(x, axis, at, 3, np.floor)
        return replace(x, p=p)

    return model.computing(formula)


def zips_the_sliced_axes(model: Model) -> Model:
    """Gives one volume, whose slice i is that of image i and channel i. An axis of size 1 is repeated."""

    def formula(case: Case, p: Precision) -> Tracked:
        right = formula_of(case, p)
        sizes = right.shape[:3]
        domain.require(len(set(sizes) - {1}) <= 1, "the axes cannot be zipped")
        return right[tuple(np.arange(size) for size in sizes)]

    return model.computing(formula)


def rounds_pixels_to_float32(model: Model) -> Model:
    """Rounds each pixel to float32, and takes every step in it."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        narrow = replace(Precision.of("float32"), work=p.work)
        return model.derive(
            case.with_inputs(input=rounded(case.inputs["input"], "float32")), narrow
        )

    return replace(model, derive=derive)


def beside_a_special_row(seen: Observed) -> Array:
    """A pixel that is not finite lies at most one channel and one image away."""
    rows = np.pad(~np.isfinite(widened(seen.case.inputs["input"])).all(-1), 1)
    return np.expand_dims(np.lib.stride_tricks.sliding_window_view(rows, (3, 3)).any((-2, -1)), -1)
