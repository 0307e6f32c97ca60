"""Fourier transforms, and the bands of a mel spectrum."""

import math

import numpy as np

from reference.numerics import Array, Definition, Precision, Tracked, domain
from reference.numerics.named import Values, either, narrowed, or_not_finite, read, unknown, wide
from reference.numerics.quick import in_shape
from reference.numerics.tracked import finite, unrounded

# Of one stage, in roundings. At worst its twiddle's angle, of up to 2π, is rounded three times, its sine and
# cosine are 4 ULP off, and the product and the sum take 5. `_LIKELY` is the deviation of those.
_WORST, _LIKELY = 6 * math.pi + 8 + 5, 4
# An edge takes a logarithm and a power, and the power enlarges the error of its exponent up to 5 times.
_ROUNDINGS_OF_AN_EDGE = 80


@Definition
def dft(p: Precision, input: Values, *, inverse: bool = False) -> Tracked:
    """Of `(…, n, 2)`, which holds the real and the imaginary parts.

    Bound: an FFT's error is relative to the whole signal, and not to the element. Each partial result is a
    mean of bins, and those that meet in one bin have a sum of squares of at most the largest bin's square.
    So each stage moves a bin by a few roundings of the largest. There are as many stages as in Bluestein's
    three transforms of up to 4n points, and a prime factor of up to n may be added up directly.
    """
    x = read(wide(p), "input", input)
    count = x.shape[-2]
    domain.require(count, "the signal must not be empty")
    signal = finite(x.value[..., 0]) + 1j * finite(x.value[..., 1])
    bins = np.fft.ifft(signal) if inverse else np.fft.fft(signal)
    value = np.stack([bins.real, bins.imag], -1)
    special = ~np.isfinite(x.value).all((-2, -1), keepdims=True)
    if p.values_only:
        return Tracked(np.where(special, np.nan, value), p)
    by, stages, u = count if inverse else 1, 3 * math.log2(4 * count), x.p.u
    peak = np.abs(bins).max(-1)[..., None, None]
    radius, likely = (
        in_shape(each, x.shape).sum((-2, -1), keepdims=True) / by for each in (x.radius, x.likely)
    )
    floor = np.where(peak > 0, count * stages * x.p.tiny, 0)
    # The spectrum of Bluestein's chirp reaches 3√n.
    radius = radius + (3 * _WORST * stages + count) * math.sqrt(count) * u * peak + floor
    likely = likely + math.sqrt(_LIKELY**2 * stages + count / 3) * u * peak + floor
    found = unrounded(value, radius, likely, [x]).within(0)
    found = or_not_finite(found, 12 * count**1.5 * by * peak > x.p.storage.largest)
    return unknown(narrowed(found, p), special)


def mel_weights(
    p: Precision, bands: int, length: int, rate: int, low: float, high: float
) -> Tracked:
    """As `(length // 2 + 1, bands)`: triangles of height 1, whose corners are cut down to whole bins.

    ONNX's text does not place the corners. Its cases part the range into `bands + 2` steps of mel.
    """
    domain.require(min(bands, length, rate) > 0, "its sizes and its sample rate must be positive")
    domain.require(0 <= low < high <= rate / 2, "its edges must rise, from 0 to half the rate")
    first, last = np.log1p(low / 700), np.log1p(high / 700)
    hertz = 700 * np.expm1(first + (last - first) * np.arange(bands + 2) / (bands + 2))
    doubt = _ROUNDINGS_OF_AN_EDGE * Precision.of("float32").u * (hertz + 700) * (hertz > 0)
    true, *others = (
        _triangles(p, np.floor(np.maximum(hertz + way * doubt, 0) * (length + 1) / rate), length)
        for way in (0, -1, 1)
    )
    return either(true, *others)


def _triangles(p: Precision, corners: Array, length: int) -> Tracked:
    left, top, right = corners[:-2], corners[1:-1], corners[2:]
    bins = np.arange(length // 2 + 1, dtype=p.work)[:, None]
    foot = np.where(bins < top, top - left, right - top)
    value = np.maximum(foot - np.abs(bins - top), 0) / np.maximum(foot, 1)
    return Tracked.exact(p, np.where(bins == top, 1, value)).within(3 * p.u * value)
