"""Convolutions, as matrix products with the windows of the input."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference.numerics import Array
from reference.numerics.arithmetic import add
from reference.numerics.named import or_not_finite, picked, unknown
from reference.numerics.products import matmul
from reference.numerics.shortcuts import with_transforms
from reference.numerics.tracked import Tracked, joined

_MOST_ELEMENTS = 1 << 20  # Of windows at once, since they repeat the input many times.


@dataclass(frozen=True)
class Geometry:
    """For each spatial axis. Negative padding cuts."""

    stride: Sequence[int]
    padding: Sequence[tuple[int, int]]
    dilation: Sequence[int]
    groups: int = 1


def convolve(x: Tracked, weight: Tracked, bias: Tracked | None, at: Geometry) -> Tracked:
    """x is `(N, C, …)` and weight `(O, C/groups, …)`."""
    return _with_zeros(x, weight, bias, at, lambda array: _padded(array, at.padding))


def _with_zeros(
    x: Tracked, weight: Tracked, bias: Tracked | None, at: Geometry, grown: Callable[[Array], Array]
) -> Tracked:
    """A kernel may skip the zeros that the input is `grown` by, or multiply an infinite weight by them."""
    found = with_transforms(_convolved(x.moved(grown), weight, bias, at), x, weight, at.groups)
    if not (special := ~np.isfinite(weight.value)).any() or "fast-convolution" in x.p.declared:
        return found
    p, real = x.p, grown(np.ones((1, *x.shape[1:])))
    met, skipped = (
        _convolved(Tracked.exact(p, each), Tracked.exact(p, special), None, at).value > 0
        for each in (real, 1 - real)
    )
    without = _convolved(x.moved(grown), picked(~special, weight, 0), bias, at)
    return unknown(or_not_finite(picked(met, found, without), skipped), met & skipped)


def _convolved(x: Tracked, weight: Tracked, bias: Tracked | None, at: Geometry) -> Tracked:
    window = weight.shape[2:]
    windows = x.moved(lambda array: _windows(array, window, at))
    places, depth = windows.shape[2 : 2 + len(window)], math.prod(weight.shape[1:])
    filters = weight.reshape(1, at.groups, weight.shape[0] // at.groups, depth)
    line = at.groups * depth * math.prod(places[1:])
    rows = max(_MOST_ELEMENTS // max(line, 1), 1)
    images = max(rows // max(places[0], 1), 1)

    def part(image: int, row: int) -> Tracked:
        some = windows[image : image + images, :, row : row + rows]
        count, spatial = some.shape[0], range(2, 2 + len(window))
        taps = range(spatial.stop, len(some.shape))
        some = some.moved(lambda array: array.transpose(0, 1, *taps, *spatial))
        length = math.prod(some.shape[-len(window) :])
        found = matmul(filters, some.reshape(count, at.groups, depth, length)).reshape(
            count, weight.shape[0], length
        )
        return add(found, bias.reshape(weight.shape[0], 1)) if bias else found

    def joined_along(axis: int, parts: list[Tracked]) -> Tracked:
        return joined(parts, lambda each: np.concatenate(each, axis) if each[1:] else each[0])

    batches = [
        joined_along(2, [part(image, row) for row in range(0, max(places[0], 1), rows)])
        for image in range(0, max(x.shape[0], 1), images)
    ]
    return joined_along(0, batches).reshape(x.shape[0], weight.shape[0], *places)


def convolve_transposed(
    x: Tracked, weight: Tracked, bias: Tracked | None, at: Geometry, extra: Sequence[int]
) -> Tracked:
    """weight is `(C, O/groups, …)`. It is a convolution of the input with zeros between its elements."""
    channels, outputs, *window = weight.shape
    filters = weight.reshape(at.groups, channels // at.groups, outputs, *window)
    filters = filters.moved(
        lambda array: np.flip(array.swapaxes(1, 2), tuple(range(3, array.ndim)))
    )
    reach = [gap * (size - 1) for gap, size in zip(at.dilation, window, strict=True)]
    padding = [
        (r - low, r - high + more)
        for r, (low, high), more in zip(reach, at.padding, extra, strict=True)
    ]
    return _with_zeros(
        x,
        filters.reshape(at.groups * outputs, channels // at.groups, *window),
        bias,
        replace(at, stride=[1] * len(window), padding=padding),
        lambda array: _padded(_spread(array, at.stride), padding),
    )


def padded_windows(array: Array, window: Sequence[int], at: Geometry) -> Array:
    """What each output sees of the input, `(N, C, places…, window…)`."""
    return _windows(_padded(array, at.padding), window, at)


def _padded(array: Array, padding: Sequence[tuple[int, int]]) -> Array:
    sides = [
        (max(low, 0), n, max(high, 0))
        for (low, high), n in zip(padding, array.shape[2:], strict=True)
    ]
    grown = np.zeros((*array.shape[:2], *map(sum, sides)), array.dtype)
    grown[:, :, *(slice(low, low + n) for low, n, _ in sides)] = array
    return grown[:, :, *(slice(max(-low, 0), min(high, 0) or None) for low, high in padding)]


def _windows(array: Array, window: Sequence[int], at: Geometry) -> Array:
    """A view, `(N, C, places…, window…)`."""
    spans = [gap * (size - 1) + 1 for gap, size in zip(at.dilation, window, strict=True)]
    every = np.lib.stride_tricks.sliding_window_view(array, spans, tuple(range(2, array.ndim)))
    return every[:, :, *(slice(None, None, step) for step in (*at.stride, *at.dilation))]


def _spread(array: Array, stride: Sequence[int]) -> Array:
    sizes = [(size - 1) * step + 1 for size, step in zip(array.shape[2:], stride, strict=True)]
    found = np.zeros((*array.shape[:2], *sizes), array.dtype)
    found[:, :, *(slice(None, None, step) for step in stride)] = array
    return found
