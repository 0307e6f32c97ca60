"""Resizing one axis of an image."""

from collections.abc import Callable

import numpy as np

from reference.numerics import Array, Tracked
from reference.numerics.named import either
from reference.shared.interpolation import LINEAR, Filter, Taps, blended


def nearest(
    x: Tracked, axis: int, at: Array, ratio: float, step: Callable[[Array], Array], slip: float = 0
) -> Tracked:
    """`step` takes a position to its pixel. Only a `ratio` that is a power of two leaves no doubt, and
    then only if the positions may not `slip` any further.
    """
    is_exact = np.frexp(ratio)[0] in (0, 0.5) and x.p.storage.holds(at).all()
    drift = slip if is_exact else slip + _drift(x, at)
    true, *others = (
        np.clip(step(at + by * drift), 0, x.shape[axis] - 1).astype(np.int64) for by in (0, -1, 1)
    )
    picks = [true, *(each for each in others if (each != true).any())]
    found = [x.moved(lambda array, pick=pick: np.take(array, pick, axis)) for pick in picks]  # type: ignore[misc]
    return either(*found) if len(found) > 1 else found[0]


def filtered(
    x: Tracked,
    axis: int,
    at: Array,
    filter: Filter,
    stretch: float,
    exclude_outside: bool,
    kept: float = 0,
    slip: float = 0,
) -> Tracked:
    """Pixels outside repeat the edge, or are left out. A weight may be `kept` to that roundoff."""
    size, u = x.shape[axis], x.p.u
    if filter is LINEAR and stretch == 1 and not exclude_outside:
        at = np.clip(
            at, 0, size - 1
        )  # It is the same value, from the neighbours that kernels read.
    drift = _drift(x, at) + slip + 4 * u * filter.support * stretch
    taps = Taps.around(at, drift, filter, u, stretch)
    taps = taps.inside(size) if exclude_outside else taps
    taps = taps.normalised(u) if exclude_outside or stretch != 1 else taps
    index = np.clip(taps.index, 0, size - 1)
    pixels = x.moved(lambda array: np.moveaxis(array, axis, -1)[..., index])
    slack = taps.slack + kept * (np.abs(taps.weight) if stretch != 1 else taps.slack > 0)
    return blended(pixels, taps.weight, slack).moved(lambda array: np.moveaxis(array, -1, axis))


def _drift(x: Tracked, at: Array) -> Array:
    """The ratio takes two roundings, and the product and the shift one each."""
    return 4 * x.p.u * (np.abs(at) + 1)
