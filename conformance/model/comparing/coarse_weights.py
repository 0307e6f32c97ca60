"""Weights that are stored in few bits: their values, and how far each may be from what it was made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.core.values import ordinary
from reference.numerics import FORMATS, Array, Precision, Tracked, domain
from reference.numerics.grids import grid_of
from reference.ops.quantized.matmul_nbits import zero_points_of
from reference.shared import packing
from reference.shared.quantization import Quantized, parameters
from reference.uncatalogued.packed_weights import TABLES, gathered_blocks, weights_by_table

_PLAIN = Precision.of("float32")
# Converters to float16 cut constants to such a range.
_LARGEST_CONSTANT, _LEAST_CONSTANT = 1e4, 2e-7
Attributes = Mapping[str, Any]


@dataclass(frozen=True)
class CoarseWeight:
    """`step` is the distance between two values of its format. Where it `may_be_cut`, its original may
    lie anywhere beyond. Both broadcast to the values.
    """

    format: str
    values: Array
    step: Array
    may_be_cut: Array

    def moved(self, move: Any) -> "CoarseWeight":
        parts = (np.broadcast_to(each, self.values.shape) for each in (self.step, self.may_be_cut))
        return CoarseWeight(self.format, move(self.values), *map(move, parts))


def of_reals(stored: Array) -> CoarseWeight:
    values, form = stored.astype(np.float32), FORMATS[stored.dtype.name]
    size = np.nan_to_num(np.abs(values), posinf=0)
    least = _LEAST_CONSTANT if stored.dtype == np.float16 else form.tiny
    step = np.where(size < least, least, 2 * form.u * np.maximum(size, form.smallest_normal))
    is_cut = (size == _LARGEST_CONSTANT) | (np.abs(values) >= form.largest)
    return CoarseWeight(stored.dtype.name, values, step.astype(np.float32), is_cut)


def of_codes(
    attrs: Attributes, codes: Array, scale: Array, zero: Array | None = None
) -> CoarseWeight:
    """From the inputs of a DequantizeLinear."""
    layout = attrs.get("axis", 1), attrs.get("block_size", 0)
    points, scales = parameters(codes.shape, Tracked.exact(_PLAIN, ordinary(scale)), zero, *layout)
    steps, grid = Quantized(codes, points).steps(), grid_of(codes.dtype)
    spacing = 2.0 ** (1 - grid.digits) * np.maximum(np.abs(steps), grid.smallest_normal)
    return _on_a_grid(
        codes.dtype.name,
        ordinary(codes),
        steps,
        scales.value,
        scale,
        1 if grid.is_whole else spacing,
    )


def of_bare_codes(codes: Array) -> CoarseWeight:
    """Later nodes scale them."""
    return of_codes({}, codes, np.ones((), np.float32))


def _on_a_grid(
    format: str, codes: Array, steps: Array, scale: Array, stored: Array, spacing: Array | int = 1
) -> CoarseWeight:
    """The scale was rounded when it was `stored`. A quantizer need not use the whole range of its codes."""
    values, u = steps * scale, FORMATS.get(stored.dtype.name, FORMATS["float32"]).u
    ends = (codes == codes.max(initial=0)) | (codes == codes.min(initial=codes.max(initial=0)))
    step = np.abs(scale) * spacing + 4 * u * np.abs(values)
    return CoarseWeight(format, values.astype(np.float32), step.astype(np.float32), ends)


def of_matrix(
    attrs: Attributes, packed: Array, scales: Array, zeros: Array | None, order: Array | None
) -> CoarseWeight:
    """Of a MatMulNBits."""
    bits, (count, blocks, _) = attrs.get("bits", 4), packed.shape
    is_in_order = order is None or np.array_equal(
        order, np.arange(order.size) // attrs["block_size"]
    )
    domain.require(is_in_order, "its g_idx puts the features in another order")
    codes = packing.unpacked("weight", packed, bits)
    steps = codes - zero_points_of(_PLAIN, zeros, count, blocks, bits)[..., None]
    found = _on_a_grid(
        f"int{bits}", codes, steps, scales.astype(float).reshape(count, blocks, 1), scales
    )
    return found.moved(lambda array: array.reshape(count, -1)[:, : attrs["K"]].T)


def of_levels(attrs: Attributes, packed: Array, largest: Array) -> CoarseWeight:
    """Of a MatMulBnb4, whose levels are unevenly spaced."""
    table, sizes = TABLES[attrs["quant_type"]], (attrs["N"], attrs["K"], attrs["block_size"])
    ordered = np.sort(table)
    gaps = np.diff(ordered, prepend=ordered[0], append=ordered[-1])
    steps = np.maximum(gaps[:-1], gaps[1:])[np.argsort(np.argsort(table))]
    values, step = (
        weights_by_table(packed, largest.astype(float), each, *sizes).astype(np.float32)
        for each in (table, np.maximum(steps, 1 / 16))
    )
    return CoarseWeight(("fp4", "nf4")[attrs["quant_type"]], values, step, np.asarray(False))


def of_table(attrs: Attributes, data: Array, scales: Array, zeros: Array | None) -> CoarseWeight:
    """Of a GatherBlockQuantized."""
    axes = attrs.get("gather_axis", 0) % data.ndim, attrs.get("quantize_axis", 1) % data.ndim
    size, bits = attrs.get("block_size", 128), attrs.get("bits", 4)

    def gathered(codes: Array, points: Array | None, scale: Array) -> Array:
        table = Quantized(codes, points, Tracked.exact(_PLAIN, scale.astype(float)))
        return gathered_blocks(
            _PLAIN, table, np.arange(data.shape[axes[0]]), axes, size, bits
        ).value

    steps, codes = (gathered(data, points, np.ones(scales.shape)) for points in (zeros, None))
    scale = np.take(
        scales.astype(float), np.arange(steps.shape[axes[1]]) // (size or steps.size), axes[1]
    )
    return _on_a_grid(f"int{bits}", codes, steps, scale, scales)


def of_lstm(attrs: Attributes, codes: Array, scale: Array, zero: Array) -> CoarseWeight:
    """Of a DynamicQuantizeLSTM, which holds its weights transposed."""
    points, scales = (each.astype(float).reshape(len(codes), 1, -1) for each in (zero, scale))
    found = _on_a_grid(codes.dtype.name, codes, codes - points, scales, scale)
    return found.moved(lambda array: array.swapaxes(1, 2))
