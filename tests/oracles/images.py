"""Pools, resampling and indexing, an output element at a time."""

import functools
import itertools
import math
from fractions import Fraction

import numpy as np
from mpmath import mp, mpf

from tests.oracles import gradient
from tests.oracles.gathering import embedding_bag, roi_align


def _pair(sizes, count=2):
    return list(sizes) if isinstance(sizes, tuple) else [sizes] * count


def _per_window(function, input, axes):
    """`axes` lists each window's places along each axis. `function` gets its pixels and its places."""
    rank = len(axes)
    found = np.empty((*input.shape[:-rank], *map(len, axes)), object)
    for at in np.ndindex(found.shape):
        places = list(
            itertools.product(*(axis[i] for axis, i in zip(axes, at[-rank:], strict=True)))
        )
        inside = [
            place
            for place in places
            if min(place) >= 0 and np.less(place, input.shape[-rank:]).all()
        ]
        found[at] = function([input[at[:-rank] + place] for place in inside], places)
    return found


def _sliding(input, kernel_size, stride, padding, ceil_mode, dilation=1):
    settings = map(_pair, (kernel_size, stride or kernel_size, padding, dilation))
    for size, kernel, step, side, gap in zip(input.shape[-2:], *settings, strict=True):
        count = (math.ceil if ceil_mode else math.floor)(
            Fraction(size + 2 * side - gap * (kernel - 1) - 1, step)
        ) + 1
        starts = [
            start
            for start in range(-side, count * step - side, step)
            if start < size or not ceil_mode
        ]
        yield [
            [at for at in range(start, start + gap * kernel, gap) if at < size + side]
            for start in starts
        ]


def max_pool2d(input, return_indices, **attributes):
    return _per_window(
        lambda pixels, places: max(pixels, default=-mp.inf), input, [*_sliding(input, **attributes)]
    )


def avg_pool2d(input, count_include_pad, divisor_override, **attributes):
    def mean(pixels, places):
        return mp.fsum(pixels) / (divisor_override or len(places if count_include_pad else pixels))

    return _per_window(mean, input, [*_sliding(input, **attributes)])


def _adaptive(input, counts):
    axes = [
        [
            range(math.floor(Fraction(i * n, m or n)), math.ceil(Fraction((i + 1) * n, m or n)))
            for i in range(m or n)
        ]
        for n, m in zip(input.shape[-len(counts) :], counts, strict=True)
    ]
    return _per_window(lambda pixels, places: mp.fsum(pixels) / len(pixels), input, axes)


def adaptive_avg_pool2d(input, output_size):
    return _adaptive(input, _pair(output_size))


def _weight(mode, d, a=-0.75):
    d = abs(d)
    if mode == "bicubic":
        return (
            (a + 2) * d**3 - (a + 3) * d**2 + 1
            if d <= 1
            else a * (d**3 - 5 * d**2 + 8 * d - 4) * (d < 2)
        )
    return mp.sincpi(d) * mp.sincpi(d / 3) * (d < 3) if mode == "lanczos" else max(1 - d, 0)


def _resized(n, m, ratio, mode, align_corners, antialias):
    """The (m, n) weights."""
    found = np.full((m, n), mpf(0))
    ratio = mpf(n - 1) / max(m - 1, 1) * (m > 1) if align_corners else ratio
    for i in range(m):
        at = i * ratio if align_corners and not antialias else (i + 0.5) * ratio - 0.5
        if mode.startswith("nearest"):
            found[i, min(int((i + 0.5 * (mode != "nearest")) * ratio), n - 1)] = mpf(1)
        elif antialias:
            found[i] = [_weight(mode, (j - at) / max(ratio, 1), -0.5) for j in range(n)]
            found[i] /= mp.fsum(found[i])
        else:
            for j in range(int(at) - 3, int(at) + 4):
                found[i, min(max(j, 0), n - 1)] += _weight(mode, j - at)
    return found


def interpolate(input, size, scale_factor, mode, recompute_scale_factor, **method):
    sizes = input.shape[2:]
    factors = _pair(scale_factor, len(sizes))
    counts = (
        _pair(size, len(sizes))
        if size
        else [int(n * by) for n, by in zip(sizes, factors, strict=True)]
    )
    if mode == "area":
        return _adaptive(input, counts)
    for axis, (n, m, by) in enumerate(zip(sizes, counts, factors, strict=True), 2):
        ratio = mpf(n) / m if size or recompute_scale_factor else 1 / mpf(by)
        input = np.moveaxis(
            np.moveaxis(input, axis, -1) @ _resized(n, m, ratio, mode, **method).T, -1, axis
        )
    return input


def _taps(g, n, mode, padding_mode, align_corners):
    """As PyTorch describes it: bicubic pads each tap, and the others the position."""

    def padded(at):
        low, high = (0, n - 1) if align_corners else (Fraction(-1, 2), n - Fraction(1, 2))
        if padding_mode == "reflection" and high > low:
            turns, rest = divmod(abs(at - low), high - low)
            at = high - rest if turns % 2 else low + rest
        return at if padding_mode == "zeros" else min(max(at, 0), n - 1)

    at = Fraction(float(g)) + 1
    at = at * (n - 1) / 2 if align_corners else (at * n - 1) / 2
    at = at if mode == "bicubic" else Fraction(padded(at))
    if mode == "nearest":
        return [(round(at), 1)]
    exact = mpf(at.numerator) / at.denominator
    return [
        (int(padded(j)), _weight(mode, j - exact))
        for j in range(math.floor(at) - 1, math.floor(at) + 3)
    ]


def grid_sample(input, grid, **attributes):
    found, sizes = np.full((*input.shape[:2], *grid.shape[1:-1]), mpf(0)), input.shape[2:]
    for n, *point in np.ndindex(grid.shape[:-1]):
        axes = [
            _taps(g, size, **attributes)
            for g, size in zip(grid[n, *point][::-1], sizes, strict=True)
        ]
        for taps in itertools.product(*axes):
            place, weights = zip(*taps, strict=True)
            if all(0 <= at < size for at, size in zip(place, sizes, strict=True)):
                found[n, :, *point] += input[n, :, *place] * mp.fprod(weights)
    return found


def pad(input, pad, mode, value):
    pairs = [(0, 0)] * (input.ndim - len(pad) // 2) + np.reshape(pad, (-1, 2))[::-1].tolist()

    def cut(x):
        return x[
            tuple(
                slice(max(-low, 0), n + min(high, 0))
                for (low, high), n in zip(pairs, x.shape, strict=True)
            )
        ]

    def grown(x, how, **options):
        return np.pad(x, np.maximum(pairs, 0), how, **options)

    if mode == "constant":
        return grown(cut(input), "constant", constant_values=mpf(value or 0))
    return (
        grown(cut(input), "wrap")
        if mode == "circular"
        else cut(grown(input, mode.replace("replicate", "edge")))
    )


def embedding(input, weight, padding_idx):
    rows = [weight[at] for at in input.ravel()]
    return np.array(rows, object).reshape(*input.shape, weight.shape[1])


def scatter_reduce(input, index, src, dim, reduce, include_self):
    sent, found = {}, input.copy()
    for at in np.ndindex(index.shape):
        place = list(at)
        place[dim] = index[at]
        sent.setdefault(tuple(place), [input[tuple(place)]] * include_self).append(src[at])
    steps = {
        "sum": mp.fsum,
        "prod": mp.fprod,
        "mean": lambda row: mp.fsum(row) / len(row),
        "amax": max,
        "amin": min,
    }
    for place, row in sent.items():
        found[place] = steps[reduce](row)
    return found


def roi_align_grad(grad_output, input, **rest):
    return gradient(functools.partial(roi_align, **rest), input, grad_output)


def embedding_bag_grad(grad_output, weight, **rest):
    return gradient(functools.partial(embedding_bag, **rest), weight, grad_output)
