"""Codes, an element at a time. The formats of reals are read from ml_dtypes' bit patterns."""

import functools
import re

import ml_dtypes
import numpy as np
from mpmath import mp, mpf

from tests.oracles import NAN, each
from tests.oracles.products import conv2d, linear, matmul


def _parameter(values, at, axis, block_size):
    if not values.ndim:
        return values[()]
    if not block_size:
        return values[at[axis]]
    block = list(at)
    block[axis] //= block_size
    return values[tuple(block)]


def _nearest_whole(steps, zero, format):
    unsigned, bits = re.fullmatch(r"(u?)int(\d+)", format).groups()
    least = 0 if unsigned else -(2 ** (int(bits) - 1))
    below = int(mp.floor(steps))
    is_up = steps - below > 0.5 or (steps - below == 0.5 and below % 2)
    return min(max(below + is_up + int(zero), least), least + 2 ** int(bits) - 1)


@functools.cache
def _sizes(format):
    """In the order of their bit patterns, with the one that would come next."""
    dtype = getattr(ml_dtypes, format)
    patterns = np.arange(2 ** (ml_dtypes.finfo(dtype).bits - 1), dtype=np.uint8)
    found = [size for size in patterns.view(dtype).astype(float).tolist() if np.isfinite(size)]
    return [*found, 2 * found[-1] - found[-2]]


def _nearest_real(steps, format, saturate):
    sizes = _sizes(format)
    size = min(abs(steps), sizes[-1])
    pattern = min(range(len(sizes)), key=lambda at: (abs(size - sizes[at]), at % 2))
    if pattern < len(sizes) - 1 or saturate or format.startswith("float4"):
        return mp.sign(steps) * sizes[min(pattern, len(sizes) - 2)]
    return mp.sign(steps) * mp.inf if format == "float8_e5m2" else NAN


def quantize_linear(input, scale, zero_point, axis, block_size, saturate, format):
    found, format = np.empty(input.shape, object), format or zero_point.dtype.name
    for at in np.ndindex(input.shape):
        step, zero = (_parameter(values, at, axis, block_size) for values in (scale, zero_point))
        if "int" in format:
            found[at] = _nearest_whole(input[at] / step, zero, format)
        else:
            found[at] = _nearest_real(input[at] / step + zero, format, saturate)
    return found


def dequantize_linear(input, scale, zero_point, axis, block_size, format):
    found = np.empty(input.shape, object)
    for at in np.ndindex(input.shape):
        zero = 0 if zero_point is None else _parameter(zero_point, at, axis, block_size)
        found[at] = (mpf(float(input[at])) - float(zero)) * _parameter(scale, at, axis, block_size)
    return found


def _steps(codes, zero, later_axes=0):
    if zero is None:
        return each(int, codes)
    return each(int, codes) - each(int, zero).reshape(
        zero.shape + (1,) * later_axes * (zero.ndim == 1)
    )


def _wrapped(sums):
    return each(lambda total: (int(total) + 2**31) % 2**32 - 2**31, sums)


def matmul_integer(input, other, input_zero_point, other_zero_point):
    return _wrapped(matmul(_steps(input, input_zero_point, 1), _steps(other, other_zero_point)))


def conv2d_integer(input, weight, input_zero_point, weight_zero_point, **geometry):
    steps = _steps(input, input_zero_point), _steps(weight, weight_zero_point, 3)
    return _wrapped(conv2d(*steps, None, **geometry))


def _code(packed, at, bits):
    return int.from_bytes(packed.tobytes(), "little") >> (at * bits) & (2**bits - 1)


def matmul_nbits(input, weight, scales, zero_points, bias, bits, accuracy_level):
    reals = np.empty((len(weight), input.shape[-1]), object)
    for row, at in np.ndindex(reals.shape):
        block = at // (weight.shape[2] * 8 // bits)
        if zero_points is None:
            zero = 2 ** (bits - 1)
        elif zero_points.dtype == np.uint8:
            zero = _code(zero_points[row], block, bits)
        else:
            zero = zero_points[row, block]
        reals[row, at] = (_code(weight[row], at, bits) - zero) * scales[row, block]
    return linear(input, reals, bias)
