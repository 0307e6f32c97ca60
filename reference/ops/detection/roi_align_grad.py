import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from reference.numerics import Array, Bounded, ByHand, Precision, domain
from reference.numerics.tracked import finite
from reference.ops.detection.roi_align import regions_of
from reference.shared.sampling import Samples


@ByHand
def roi_align_grad(
    p: Precision,
    grad_output: ArrayLike,
    input: ArrayLike,
    rois: ArrayLike,
    *,
    output_size: int | Sequence[int],
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    mode: str = "avg",
) -> Bounded:
    """The gradient of `roi_align` with respect to its input. Each sample adds its share of its
    bin's gradient to its four pixels, by their weights. Under max, the largest sample takes it all.

    Domain: that of `roi_align`; grad_output has the shape of its result.

    Bound: a term takes five roundings, and a pixel's terms may be added in any order. Positions and
    counts are as doubtful as in `roi_align`, and any result between their choices conforms. So does
    any share among samples that may tie under max, and any result at the pixels that a gradient
    touches that is not finite.
    """
    regions = regions_of(p, input, rois, output_size, spatial_scale, sampling_ratio, aligned, mode)
    image, g = regions.image, p.real("grad_output", grad_output)
    domain.has_shape(
        "grad_output",
        g,
        (len(regions.batch), image.shape[1], regions.down.bins, regions.across.bins),
    )
    sums = np.zeros((4, *image.shape), p.work)
    doubtful = regions.down.in_doubt() | regions.across.in_doubt() if len(g) else np.zeros(0, bool)
    for box, at in enumerate(regions.batch):
        spans = regions.down[box : box + 1], regions.across[box : box + 1]
        choices = itertools.product(
            *(each.samplings() if doubtful[box] else [each.sampled()] for each in spans)
        )
        true, *others = (_spread(p, mode, g[box], image[at], *choice) for choice in choices)
        for other in others:
            true[1] = np.fmax(true[1], np.abs(other[0] - true[0]) + other[1])
            true[2:] = np.maximum(true[2:], other[2:])
        sums[:, at] += true
    value, moved, most, terms = sums
    bound = moved + (p.error(5) + terms * p.u_acc) * most + (terms + 1) * np.minimum(most, p.tiny)
    lost = np.isinf(moved)
    found = Bounded(value, most, bound, overflows=lost | p.overflows(most))
    anything = replace(found, value=np.where(lost, 0, value))
    return replace(
        found,
        alternatives=lambda: [anything],
        leeway="a gradient that is not finite may meet a weight of 0",
    )


def _spread(p: Precision, mode: str, g: Array, image: Array, rows: Samples, cols: Samples) -> Array:
    """One box's gradient, how far rounding can move it, its largest size, and its number of terms."""
    found = np.zeros((4, *image.shape), p.work)
    if not (count := int(rows.counts[0] * cols.counts[0])):
        return found

    def pair(field: str) -> list[Array]:
        return [getattr(axis, field)[0].astype(p.work) for axis in (rows, cols)]

    def back(samples: Array, down: Array, across: Array) -> Array:
        flat = [each.reshape(math.prod(each.shape[:2]), each.shape[2]) for each in (down, across)]
        return flat[0].T @ samples.reshape(len(g), len(flat[0]), len(flat[1])) @ flat[1]

    true, upper, touched = pair("weights"), pair("upper"), pair("touched")
    shape = (len(g), *true[0].shape[:2], *true[1].shape[:2])
    share, doubt = np.full(shape, p.work(1) / count), np.zeros(shape)
    if mode == "max":
        share, doubt = _winners(p, image[:, rows.window, cols.window], true, upper)
    each = g[:, :, None, :, None]
    size, special = finite(np.abs(each)), ~np.isfinite(each) & (share + doubt > 0)
    value, most = back(finite(each) * share, *true), back(size * (share + doubt), *upper)
    moved = most - back(size * share, *true)
    for kind in (np.inf, -np.inf, np.nan) if special.any() else ():
        met = np.isnan(each) if np.isnan(kind) else each == kind
        value = np.where(back(met * share, *true) > 0, value + kind, value)
    moved = np.where(back(1.0 * special, *touched) > 0, np.inf, moved)
    found[:, :, rows.window, cols.window] = (
        value,
        moved,
        most,
        back(1.0 * (share + doubt > 0), *touched),
    )
    return found


def _winners(
    p: Precision, patch: Array, true: Sequence[Array], upper: Sequence[Array]
) -> tuple[Array, Array]:
    """The first largest sample of each bin, and those that may tie with it."""

    def samples(pixels: Array, down: Array, across: Array) -> Array:
        return np.einsum("ish,chw,jtw->cijst", down, pixels, across, optimize=True)

    values, size = samples(patch, *true), np.abs(patch)
    error = (1 + p.error(9)) * samples(size, *upper) - samples(size, *true) + 4 * p.tiny
    flat = values.reshape(*values.shape[:3], math.prod(values.shape[3:]))
    first = (np.arange(flat.shape[-1]) == flat.argmax(-1, keepdims=True)).reshape(values.shape)
    near = values + error >= (values - error).max((3, 4), keepdims=True)
    tied = near & (near.sum((3, 4), keepdims=True) > 1)
    return 1.0 * first.swapaxes(2, 3), 1.0 * tied.swapaxes(2, 3)
