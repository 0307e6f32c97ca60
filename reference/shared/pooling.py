"""The windows of a pool, over any number of last axes."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference.numerics import Array, Discrete, Precision, Tracked, domain
from reference.numerics.convolution import Geometry
from reference.numerics.named import or_not_finite, picked
from reference.numerics.selections import largest
from reference.numerics.sums import total
from reference.shared.activations import or_as_it_is
from reference.shared.convolutions import Sizes
from reference.shared.rows import reduced


@dataclass(frozen=True)
class Windows:
    """For each axis, the `places` of each window as `(windows, taps)`. They may lie outside `sizes`."""

    sizes: Sequence[int]
    places: Sequence[Array]

    @staticmethod
    def sliding(
        sizes: Sequence[int], kernel: Sequence[int], at: Geometry, ceil_mode: bool
    ) -> "Windows":
        """`ceil_mode` adds a window that reaches past the padding, if it starts before the input ends."""
        places = []
        for size, taps, step, (low, high), gap in zip(
            sizes, kernel, at.stride, at.padding, at.dilation, strict=True
        ):
            room = size + low + high - gap * (taps - 1) - 1
            count = (room + (step - 1) * ceil_mode) // step + 1
            count -= ceil_mode and (count - 1) * step >= size + low
            domain.require(count > 0, "input must be as large as the kernel, once it is padded")
            places.append(np.arange(count)[:, None] * step - low + np.arange(taps) * gap)
        return Windows(sizes, places)

    @staticmethod
    def adaptive(sizes: Sequence[int], counts: Sequence[int]) -> "Windows":
        places = []
        for size, count in zip(sizes, counts, strict=True):
            each = np.arange(count)[:, None]
            first, end = each * size // count, -(-(each + 1) * size // count)
            taps = first + np.arange((end - first).max(initial=0))
            places.append(np.where(taps < end, taps, -1))
        return Windows(sizes, places)

    @functools.cached_property
    def inside(self) -> Array:
        return self.within([(0, 0)] * len(self.sizes))

    @functools.cached_property
    def flat(self) -> Array:
        """Each tap's place among the flattened pixels."""
        strides = [math.prod(self.sizes[at + 1 :]) for at in range(len(self.sizes))]
        found = self._crossed(np.add, [a * b for a, b in zip(self.places, strides, strict=True)])
        return np.where(self.inside, found, 0)

    def within(self, padding: Sequence[tuple[int, int]]) -> Array:
        axes = zip(self.places, self.sizes, padding, strict=True)
        return self._crossed(
            np.logical_and, [(at >= -low) & (at < n + high) for at, n, (low, high) in axes]
        )

    def counts(self, padding: Sizes) -> Array:
        """How many taps of each window lie on a pixel, or on that much padding."""
        sides = domain.sizes("padding", padding, len(self.sizes), 0)
        return self.within([(side, side) for side in sides]).sum(-1)

    def of(self, x: Tracked, fill: float) -> Tracked:
        """Each window along a last axis."""
        pixels = x.reshape(*x.shape[: -len(self.sizes)], math.prod(self.sizes))
        return picked(self.inside, pixels[..., self.flat], fill)

    def means(self, x: Tracked, divisor: Array | int | None = None) -> Tracked:
        return total(self.of(x, 0), self.inside.sum(-1) if divisor is None else divisor)

    def maxima(self, x: Tracked) -> Tracked:
        found = largest(self.of(x, -np.inf), -1)
        return or_as_it_is(found, found)

    def places_of(self, x: Tracked, maxima: Tracked, names: Array) -> Discrete:
        """By the `names` of the taps. Any of equal pixels is right, and any name where none is above −inf."""
        best = (self.of(x, -np.inf).value == maxima.value[..., None]) & self.inside
        places = np.broadcast_to(names, best.shape)

        def objection(given: Array) -> str | None:
            if given.shape != maxima.shape:
                return f"shape {given.shape} instead of {maxima.shape}"
            right = (best & (places == given[..., None])).any(-1) | np.isneginf(maxima.value)
            return None if right.all() else "a place does not hold the largest pixel of its window"

        return Discrete(
            np.take_along_axis(places, best.argmax(-1, keepdims=True), -1)[..., 0], objection
        )

    def _crossed(self, join: np.ufunc, parts: Sequence[Array]) -> Array:
        """As `(windows of each axis…, all taps)`."""
        rank = len(parts)
        spread = [
            np.expand_dims(part, [at for at in range(2 * rank) if at % rank != axis])
            for axis, part in enumerate(parts)
        ]
        found = functools.reduce(join, spread)
        return found.reshape(*found.shape[:rank], math.prod(found.shape[rank:]))


def global_mean(x: Tracked, rank: int) -> Tracked:
    """Over that many last axes, which are kept at size 1."""
    axes, count = tuple(range(-rank, 0)), math.prod(x.shape[-rank:])

    def mean_in(p: Precision) -> Tracked:
        step = functools.partial(total, divisor=count, may_run=False)
        return reduced(step, x.but(p=p), axes, True).but(p=x.p)

    found = mean_in(x.p)
    if (
        overflows := np.isinf(found.likely)
    ).any():  # A sum that has overflowed is never finite again.
        endless = (replace(each, largest=math.inf) for each in (x.p.storage, x.p.accumulator))
        wider = replace(x.p, storage=next(endless), accumulator=next(endless))
        found = or_not_finite(mean_in(wider), overflows)
    # Where the pixels cancel to 0, their size tells whether the bound is narrow.
    size = x.size.sum(axes, keepdims=True) / max(count, 1)
    return found.but(stated=lambda: replace(found.bounded(), scale=size))


def image_sizes(x: Tracked) -> tuple[int, ...]:
    domain.has_rank("input", x, 3, 4)
    domain.require(all(x.shape[-3:]), "input must have channels and pixels")
    return x.shape[-2:]


def sliding(
    sizes: Sequence[int],
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> Windows:
    """From the arguments of PyTorch's pools."""
    rank = len(sizes)
    kernel = domain.sizes("kernel_size", kernel_size, rank)
    sides = domain.sizes("padding", padding, rank, 0)
    fits = all(2 * side <= size for side, size in zip(sides, kernel, strict=True))
    domain.require(fits, "padding must be at most half of kernel_size")
    has_stride = stride is not None and domain.listed(stride)
    steps = domain.sizes("stride", stride, rank) if has_stride else kernel
    at = Geometry(steps, [(side, side) for side in sides], domain.sizes("dilation", dilation, rank))
    return Windows.sliding(sizes, kernel, at, domain.flag("ceil_mode", ceil_mode))
