"""The faults of TVM's kernels and importers, but for their 16-bit sums."""

from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.ledger.model import Model, formula, formula_of, narrower, revision, tracked
from conformance.ledger.observed import Observed
from conformance.ledger.shared.boxes import suppression
from conformance.ledger.shared.images import centres, gives_one_pixel, point_is_beyond, resampled
from conformance.ledger.shared.norms import as_groups
from conformance.ledger.shared.summation import running_sums
from conformance.ops.forms.arguments import each
from reference.numerics import FORMATS, Answer, Array, Precision, Tracked, domain, sums
from reference.numerics.arithmetic import add, cast, multiply, subtract
from reference.numerics.named import either, narrowed, wide
from reference.shared import norms
from reference.shared.interpolation import LINEAR, cubic
from reference.shared.resizing import filtered
from reference.shared.suppression import Suppression


def lists_every_size(seen: Observed, input: str) -> bool:
    """The backend's output is the list of this input's sizes."""
    given = seen.case.inputs.get(input)
    return given is not None and seen.actual is not None and seen.actual.tolist() == [*given.shape]


def more_axes_than(seen: Observed, input: str) -> bool:
    """The backend's output has more axes than this input."""
    given = seen.case.inputs.get(input)
    return given is not None and seen.actual is not None and seen.actual.ndim > given.ndim


def size_to_the_rank(seen: Observed, input: str, low: int) -> bool:
    """The input's number of elements, raised to its number of axes, is at least this."""
    given = seen.case.inputs.get(input)
    return given is not None and given.size**given.ndim >= low


def lower_limit_wins(model: Model) -> Model:
    """Clamps to the maximum first, and then to the minimum."""
    return model.with_attributes(max=max(model.case.attrs["min"], model.case.attrs["max"]))


@formula
def centres_in_dtype(case: Case, p: Precision) -> Tracked:
    """Adds up a layer norm's mean in turn and takes it off, both in the dtype. The variance and the
    quotient are in float32.
    """
    shape, case = case.inputs["input"].shape, as_groups(case)
    x = tracked(case, p)
    mean = running_sums(case.dtype, x, np.asarray(x.shape[-1]))[..., -1:]
    centred = cast(subtract(x, mean), wide(p))
    variance = sums.mean(multiply(centred, centred))[..., None]
    found = cast(multiply(centred, norms.inverse_root(variance, case.attrs["eps"])), p)
    for name, step in (("weight", multiply), ("bias", add)):
        found = step(found, tracked(case, p, name)) if name in case.inputs else found
    return found.reshape(*shape)


def row_is_at_most_the_lowest(seen: Observed) -> Array:
    """No element of the reduced row is above the dtype's lowest number."""
    case = seen.case
    lowest = np.iinfo(case.dtype).min if case.op.of_integers else -FORMATS[case.dtype].largest
    above = ~(widened(case.inputs["input"]) <= lowest)
    return reference.sum(above, dim=case.attrs["dim"], keepdim=case.attrs["keepdim"]) == 0


def reached_by_a_gap(seen: Observed) -> Array:
    """A pixel that is not finite would reach this element, if the dilated kernel had no gaps."""
    case, weight = seen.case, seen.case.inputs["weight"]
    spans = np.subtract(weight.shape[2:], 1) * each(case.attrs["dilation"]) + 1
    # The room of output_padding is made of further taps of 0, since there is no dilation to give it.
    further = [(0, 0), (0, 0), *((0, size) for size in each(case.attrs["output_padding"]))]
    changes = {
        "input": ~np.isfinite(widened(case.inputs["input"])),
        "weight": np.pad(np.ones((*weight.shape[:2], *spans)), further),
        "bias": None,
        "dilation": 1,
        "output_padding": 0,
    }
    return formula_of(case, Precision.of("float32"), **changes).value > 0


def aligns_a_single_pixel(seen: Observed) -> bool:
    """Corners are aligned, and the backend's output has a spatial axis of size 1."""
    return bool(seen.case.attrs["align_corners"]) and gives_one_pixel(seen.actual)


@formula
def ignores_antialias(case: Case, p: Precision) -> Tracked:
    """Never widens its filter. Bicubic keeps a = −0.5 and its cut at the edge."""

    def along(x: Tracked, axis: int, count: int, factor: float) -> Tracked:
        at = centres(p, count) * x.shape[axis] / count - 0.5
        if case.attrs["mode"] != "bicubic":
            return filtered(x, axis, at, LINEAR, 1, False)
        return either(*(filtered(x, axis, at, cubic(-0.5), 1, cut) for cut in (True, False)))

    return narrowed(resampled(case, wide(p), along), p)


@revision
def rounds_pixels_to_float32(model: Model, case: Case, p: Precision) -> tuple[Answer, ...]:
    """Rounds each pixel to float32, and takes every step in it."""
    pixels = rounded(case.inputs["input"], "float32")
    return model.derive(case.with_inputs(input=pixels), narrower(p, "float32"))


@formula
def zips_the_sliced_axes(case: Case, p: Precision) -> Tracked:
    """Gives one volume, whose slice i is that of image i and channel i. An axis of size 1 is repeated."""
    right = formula_of(case, p)
    sizes = right.shape[:3]
    domain.require(len(set(sizes) - {1}) <= 1, "the axes cannot be zipped")
    return right[tuple(np.arange(size) for size in sizes)]


@formula
def adds_only_the_last_column(case: Case, p: Precision) -> Tracked:
    """Where only the columns divide evenly into adaptive windows, adds each window's last one."""
    x = case.inputs["input"]
    (rows, columns), (height, width) = x.shape[-2:], formula_of(case, p).shape[-2:]
    domain.require(rows % height and not columns % width, "other windows are added whole")
    last = np.arange(1, columns + 1) % (columns // width) == 0
    return formula_of(case, p, input=np.where(last, x, np.zeros_like(x)))


def grid_has_one_row(seen: Observed) -> bool:
    """The grid's second axis has size 1."""
    return seen.case.inputs["grid"].shape[1] == 1


def misread_point_is_beyond(seen: Observed, pixels: float) -> Array | bool:
    """The point lies this many pixels away in a 2×2 grid that is read channels first."""
    grid = seen.case.inputs["grid"]
    if grid.shape[1:] != (2, 2, 2):
        return False
    misread = seen.case.with_inputs(grid=np.moveaxis(grid, 1, -1))
    return point_is_beyond(replace(seen, case=misread), pixels)


def takes_the_grid_channels_first(model: Model) -> Model:
    """Reads a grid's second axis as x and y, and its last two as the result's."""
    grid = model.case.inputs["grid"]
    domain.require(grid.shape[1] > 1, "it reads past the grid")
    return model.with_inputs(grid=np.moveaxis(grid[:, :2], 1, -1))


@formula
def cuts_after_padding(case: Case, p: Precision) -> Tracked:
    """Pads the whole axis, and then cuts it."""
    sides = np.array(case.attrs["pad"])
    whole = formula_of(case, p, pad=np.maximum(sides, 0))
    return formula_of(case, p, input=whole, pad=np.minimum(sides, 0), mode="constant")


def wraps_from_the_end(seen: Observed) -> bool:
    """The exporter's circular pad slices from the end of an axis: it pads a start, or cuts an end."""
    low, high = np.reshape(seen.case.attrs["pad"], (-1, 2)).T
    return bool(((low > 0) | (high < 0)).any())


def nothing_kept(seen: Observed) -> bool:
    """The backend's result has no index, or no score other than 0."""
    if seen.actual is None:
        return False
    return not (widened(seen.actual).any() if is_float(seen.actual.dtype) else seen.actual.size)


@suppression
def spares_scores_up_to_zero(s: Suppression) -> Suppression:
    """Never suppresses a box whose score is 0 or less, and drops those of −1 or less."""
    classes = np.where(s.scores > 0, -1, np.arange(len(s.scores)))
    cutoff = -1.0 if s.score_threshold is None else max(s.score_threshold, -1.0)
    return replace(s, classes=classes, score_threshold=cutoff)


@revision
def shifts_before_scaling(model: Model, case: Case, p: Precision) -> tuple[Answer, ...]:
    """Takes the half pixel off an aligned box in its own dtype, and before `spatial_scale`."""
    rois = widened(case.inputs["rois"])
    if case.attrs["aligned"]:
        shifted = widened(rounded(rois[:, 1:] - 0.5, case.dtype)).astype(p.work)
        rois = np.c_[rois[:, :1], shifted + 0.5 / p.work(case.attrs["spatial_scale"])]
    return model.derive(case.with_inputs(rois=rois), p)
