"""What a product or a convolution may lose by a shortcut of GPU libraries, once that is declared."""

import itertools
import math

import numpy as np

from reference.numerics.precision import FORMATS, TF32, Array
from reference.numerics.tracked import Tracked, finite, hypot

_HALVES = (FORMATS["float16"], FORMATS["bfloat16"])
_MOST_PARTS = 32
# By how much Winograd's F(4, 3) magnifies an error along one axis, at its worst output: the sums of
# |Aᵀ|·|G|·|Bᵀ| over its three transforms, and their root sum of squares. Smaller tiles magnify less.
_WORST_GAIN, _LIKELY_GAIN = 48.0, 9.7
_TRANSFORM_ROUNDINGS = 12  # Along one axis, on the way of any one term.


def with_narrow_sums(found: Tracked, a: Tracked, b: Tracked) -> Tracked:
    """`found` is `a @ b`. With split-k, its sum is cut in consecutive parts, which are added up in a
    16-bit dtype. With float16-accumulation, every term is added in float16.

    Each such addition rounds a partial sum. If the terms lean one way, those errors may do so too.
    """
    p, count = found.p, a.shape[-1]
    each_term = "float16-accumulation" in p.declared and p.storage == FORMATS["float16"]
    if not (each_term or ("split-k" in p.declared and p.storage in _HALVES)):
        return found
    left, right = finite(a.value), finite(b.value)
    size = (a.size + a.radius) @ (b.size + b.radius)
    parts = min(count, _MOST_PARTS)
    height, sum_of_parts = _partial_sums(left, right, parts)
    roundings, spread = (2 * count, size) if each_term else (2 * parts, sum_of_parts)
    lean = np.abs(left @ right) / np.where(spread > 0, spread, 1)
    steps = np.sqrt((roundings + (roundings * lean / 2) ** 2) / 6)
    floor = np.minimum(size, roundings * p.tiny)
    own = np.where(height * (1 + 8 * p.u) < p.storage.largest, steps * p.u * height, np.inf)
    return _with_error(found, roundings * p.u * size + floor, own + floor)


def _partial_sums(left: Array, right: Array, parts: int) -> tuple[Array, Array]:
    """How large they grow, and the sizes of the parts together. Between two cuts, and in another
    order, a sum strays from the running total as a random walk does.
    """
    total = highest = sizes = squares = np.zeros((), left.dtype)
    for start, end in itertools.pairwise(np.linspace(0, left.shape[-1], parts + 1).astype(int)):
        part = left[..., start:end] @ right[..., start:end, :]
        total, sizes, squares = total + part, sizes + np.abs(part), squares + part**2
        highest = np.maximum(highest, np.abs(total))
    return highest + np.sqrt(np.maximum(squares, left**2 @ right**2)), sizes


def with_transforms(found: Tracked, x: Tracked, weight: Tracked, groups: int) -> Tracked:
    """`found` is the convolution of x. Winograd's and Fourier's methods mix the pixels of a tile or of
    the image, so an output errs with the largest pixel of each channel, and not with its own window.
    Fourier's magnifies less than Winograd's.
    """
    p, taps = found.p, math.prod(weight.shape[2:])
    if "fast-convolution" not in p.declared or p.values_only or taps == 1 or not found.value.size:
        return found
    rank = sum(size > 1 for size in weight.shape[2:])
    channels, outputs = weight.shape[1], weight.shape[0] // groups

    def over_channels(pixels: Array, filters: Array) -> Array:
        pixels = pixels.reshape(-1, groups, channels, 1)
        sums = filters.reshape(groups, outputs, channels) @ pixels
        return sums.reshape(*found.shape[:2], *[1] * (len(found.shape) - 2))

    spatial = tuple(range(2, len(x.shape)))
    pixels, filters = (x.size + x.radius).max(spatial), weight.size + weight.radius
    size = _WORST_GAIN**rank * over_channels(pixels, filters.max(spatial))
    typical = _LIKELY_GAIN**rank * np.sqrt(over_channels(pixels**2, (filters**2).mean(spatial)))
    # The transformed operands and their products are stored, and TF32 cuts the former.
    stored = 2 * TF32.u if "tf32" in p.declared and p.storage == FORMATS["float32"] else p.u
    additions = channels + rank * _TRANSFORM_ROUNDINGS
    floor = np.minimum(size, _WORST_GAIN**rank * channels * p.tiny) * (1 + pixels.max())
    radius = (3 * stored + additions * p.u_acc) * size + floor
    likely = (stored + math.sqrt(additions / 6) * p.u_acc) * typical / 2 + floor / _WORST_GAIN
    special = over_channels(_has_special(x), np.ones(filters.shape[:2]))
    special = special + over_channels(np.ones(pixels.shape), _has_special(weight))
    is_lost = (special > 0) | (typical > p.storage.largest)
    return _with_error(
        found, np.where(special > 0, np.inf, radius), np.where(is_lost, np.inf, likely)
    )


def _has_special(x: Tracked) -> Array:
    """For each channel of an image or a filter. A transform spreads such a value to every pixel."""
    return np.where(np.isfinite(x.value).all(tuple(range(2, len(x.shape)))), 0.0, 1.0)


def _with_error(found: Tracked, radius: Array, likely: Array) -> Tracked:
    likely = np.broadcast_to(likely, found.shape)
    return found.but(radius=found.radius + radius, likely=hypot(found.likely, likely))
