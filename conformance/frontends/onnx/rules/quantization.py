"""QuantizeLinear and DequantizeLinear, by tensor, axis or block."""

import ml_dtypes
import numpy as np
import onnx

from conformance.core.values import ordinary
from conformance.frontends.onnx.node import Node, Rule
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, Bounded, Precision, Tracked, domain
from reference.uncatalogued.quantization import CODES, dequantize, quantize


def _quantize(node: Node) -> Bounded:
    stated = node.attrs.get("output_dtype") or onnx.TensorProto.UINT8
    dtype = dtype_of(stated) if node[2] is None else node[2].dtype
    domain.require("int" in dtype.name, f"it gives {dtype}")
    x, scale, zero = _real(node[0]), *_parameters(node, node[0].shape)
    ends = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    p = node.precision("precision") or scale.p
    codes = quantize(p, x, scale, zero, int(ends.min), int(ends.max))
    value = np.nan_to_num(codes.value).astype(np.int32).astype(dtype)
    return Bounded(value, codes.size, np.broadcast_to(codes.reach, codes.shape))


def _dequantize(node: Node) -> Tracked:
    given = node[0].value if isinstance(node[0], Bounded) else node[0]
    scale, zero = _parameters(node, given.shape)
    codes = Tracked(np.asarray(ordinary(given), np.float64), Precision.of("float64"))
    if isinstance(node[0], Bounded):
        codes = codes.within(node[0].bound, 1)
    return dequantize(node.precision("output_dtype") or scale.p, codes, scale, zero)


def _parameters(node: Node, shape: tuple[int, ...]) -> tuple[Tracked, Array]:
    """The scale and the zero point, laid out so that they broadcast."""
    axis, block = node.attrs.get("axis", 1), node.attrs.get("block_size")

    def laid_out(array: Array) -> Array:
        if array.size == 1:
            return array.reshape(())
        if block:
            return np.take(array, np.arange(shape[axis]) // block, axis)
        return array.reshape(-1, *[1] * (len(shape) - 1 - axis % len(shape)))

    zero = np.zeros(()) if node[2] is None else ordinary(node[2]).astype(np.float64)
    return _real(node[1]).moved(laid_out), laid_out(zero)


def _real(x: Tracked | Array) -> Tracked:
    return x if isinstance(x, Tracked) else Tracked.exact(CODES, ordinary(x))


RULES: dict[str, Rule] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
}
