"""Pools, resizing, sampling and padding."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import Model, formula, formula_of, tracked
from conformance.ledger.observed import Observed
from conformance.ops.forms.arguments import each
from reference.numerics import Array, Precision, Tracked
from reference.numerics.named import narrowed, unknown, wide
from reference.shared.interpolation import Filter
from reference.shared.resizing import filtered, nearest


def keeps_the_size_of_an_axis(seen: Observed) -> bool:
    """A scale_factor other than 1 leaves an axis as long as it was."""
    return scale_factors(seen.case, kept=1.0) != scale_factors(seen.case)


def copies_an_axis_of_the_same_size(model: Model) -> Model:
    """Takes a scale_factor for 1 where it leaves the axis as long as it was."""
    return model.with_attributes(scale_factor=scale_factors(model.case, kept=1.0))


def scale_factors(case: Case, kept: float | None = None) -> tuple[float, ...]:
    sizes = case.inputs["input"].shape[2:]
    pairs = zip(sizes, each(case.attrs["scale_factor"] or 1.0, len(sizes)), strict=True)
    return tuple(kept if kept and int(size * by) == size else by for size, by in pairs)


def resampled(
    case: Case, p: Precision, along: Callable[[Tracked, int, int, float], Tracked]
) -> Tracked:
    """Resizes one axis after another. `along` gets the axis, its new size and its scale_factor."""
    x, counts = tracked(case, p), formula_of(case, p).shape[2:]
    for axis, (count, factor) in enumerate(zip(counts, scale_factors(case), strict=True), 2):
        x = along(x, axis, count, factor)
    return x


def centres(p: Precision, count: int) -> Array:
    return np.arange(count, dtype=p.work) + 0.5


def interpolated(case: Case, p: Precision, shift: float, filter: Filter) -> Tracked:
    """Reads pixel i at `(i + shift)·r − shift`, through a filter that is never widened."""

    def along(x: Tracked, axis: int, count: int, factor: float) -> Tracked:
        by_scale = case.attrs["scale_factor"] and not case.attrs["recompute_scale_factor"]
        step = 1 / factor if by_scale else x.shape[axis] / count
        at = (np.arange(count, dtype=p.work) + shift) * step - shift
        return filtered(x, axis, at, filter, 1, False)

    return narrowed(resampled(case, wide(p), along), p)


@formula
def rounds_half_pixels(case: Case, p: Precision) -> Tracked:
    """Takes the pixel nearest to `(i + ½)·n/m − ½`, and either of two that are as near."""

    def along(x: Tracked, axis: int, count: int, factor: float) -> Tracked:
        return nearest(x, axis, centres(p, count) * x.shape[axis] / count, 3, np.floor)

    return replace(resampled(case, wide(p), along), p=p)


def gives_one_pixel(actual: Array | None) -> bool:
    return actual is not None and 1 in actual.shape[2:]


def point_is_beyond(seen: Observed, pixels: float) -> Array:
    """The point lies this many pixels or more from the image's corner."""
    sizes = seen.case.inputs["input"].shape[:1:-1]
    beyond = np.abs(seen.input("grid") + 1) >= 2 * pixels / np.array(sizes)
    return np.expand_dims(beyond.any(-1), 1)


@formula
def positions_in_dtype(case: Case, p: Precision) -> Tracked:
    """Works out each position of a grid_sample in the dtype, and then rounds each weight and step to it."""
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


def cuts_an_axis(seen: Observed) -> bool:
    """A size of the padding is negative."""
    return min(seen.case.attrs["pad"]) < 0


def divides_by_the_whole_kernel(model: Model) -> Model:
    """Counts what `ceil_mode` adds to a window as padding."""
    return model.with_attributes(divisor_override=math.prod(each(model.case.attrs["kernel_size"])))
