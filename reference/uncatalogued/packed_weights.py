"""A table and a matrix that are stored as codes, with a scale for each block."""

import math

import numpy as np

from reference.numerics import Array, Precision, Tracked, domain
from reference.numerics.named import picked
from reference.numerics.products import matmul_of_rounded
from reference.shared import packing
from reference.shared.quantization import Quantized, dequantized

# What the 16 codes of bitsandbytes' two formats stand for, as shares of their block's largest value.
_FP4 = np.array([0, 1 / 16, 8, 12, 4, 6, 2, 3]) / 12
_NF4 = (
    -1.0, -0.6961928009986877, -0.5250730514526367, -0.39491748809814453, -0.28444138169288635,
    -0.18477343022823334, -0.09105003625154495, 0.0, 0.07958029955625534, 0.16093020141124725,
    0.24611230194568634, 0.33791524171829224, 0.44070982933044434, 0.5626170039176941,
    0.7229568362236023, 1.0,
)  # fmt: skip
TABLES = (np.concatenate([_FP4, -_FP4]), np.array(_NF4))


def gathered_blocks(
    p: Precision,
    table: Quantized,
    indices: Array,
    axes: tuple[int, int],
    block_size: int,
    bits: int,
) -> Tracked:
    """The reals at `indices` along the first of `axes`, or zeros where one lies outside. The blocks run
    along the second. uint8 codes and their zero points are packed along the last axis.
    """
    assert table.scale is not None
    (along, blocked), data = axes, table.values
    is_packed = data.dtype == np.uint8
    shape = (*data.shape[:-1], data.shape[-1] * (8 // bits if is_packed else 1))
    size = packing.block_size(block_size) if block_size else shape[blocked]
    wanted = (*shape[:blocked], -(-shape[blocked] // size), *shape[blocked + 1 :])
    scale = table.scale.moved(lambda array: _like("scales", array, wanted))
    inside = (-shape[along] <= indices) & (indices < shape[along])
    places = np.where(inside, indices, 0).ravel() % shape[along]

    def of_blocks(array: Array) -> Array:
        if along == blocked:
            return np.take(array, places // size, along)
        return np.take(np.take(array, places, along), np.arange(shape[blocked]) // size, blocked)

    codes, zero = np.take(data, places, along), table.zero
    if is_packed:
        domain.require(along < data.ndim - 1 or bits == 8, "it gathers along the packed axis")
        codes = packing.unpacked("data", codes, bits)
        zero = np.broadcast_to(np.uint8(2 ** (bits - 1)), wanted)
        if table.zero is not None:
            zero = packing.unpacked("zero_points", table.zero_values, bits)[..., : wanted[-1]]
    points = None if zero is None else of_blocks(_like("zero_points", np.asarray(zero), wanted))
    reals = dequantized(p, Quantized(codes, points, scale.moved(of_blocks)))
    found = picked(inside.reshape(-1, *[1] * (data.ndim - 1 - along)), reals, 0)
    return found.reshape(*shape[:along], *indices.shape, *shape[along + 1 :])


def _like(name: str, values: Array, shape: tuple[int, ...]) -> Array:
    fits = values.ndim == len(shape) and all(
        own in (1, size) for own, size in zip(values.shape, shape, strict=True)
    )
    domain.require(fits, f"{name} must have shape {shape}, one for each block, not {values.shape}")
    return np.broadcast_to(values, shape)


def product_by_table(
    x: Tracked, packed: Array, largest: Tracked, table: Array, count: int, block_size: int
) -> Tracked:
    depth = x.shape[-1]
    weights = weights_by_table(packed, largest.value, table, count, depth, block_size)
    rows = x.reshape(math.prod(x.shape[:-1]), depth)
    return matmul_of_rounded(rows, Tracked.exact(x.p, weights), 2).reshape(*x.shape[:-1], count)


def weights_by_table(
    packed: Array, largest: Array, table: Array, count: int, depth: int, block_size: int
) -> Array:
    """A column for each of `count` rows of weights. Their codes follow one another, the first in a byte's
    high bits, and the blocks run on from row to row.
    """
    domain.has_shape("B", packed, (-(-count * depth // 2),))
    domain.has_shape("absmax", largest, (-(-count * depth // packing.block_size(block_size)),))
    codes = packing.unpacked("B", packed[:, None], 4)[:, ::-1].ravel()[: count * depth]
    weights = table[codes] * np.repeat(largest, block_size)[: len(codes)]
    return weights.reshape(count, depth).T
