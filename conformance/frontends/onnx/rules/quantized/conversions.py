"""Between reals and codes."""

from typing import Any

import numpy as np
import onnx

import reference
from conformance.core.values import ordinary
from conformance.frontends.onnx.node import Node, OpCall, Rule, call
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, Bounded, Precision, Tracked, domain
from reference.numerics.definition import Output
from reference.shared.quantization import dynamically_quantized, values_of
from reference.uncatalogued.narrow_casts import to_codes, to_power_of_two

_FLOAT32 = Precision.of("float32")


def real(node: Node, at: int, like: Precision = _FLOAT32) -> Tracked:
    """A scale may also be int32, or a power of two in 8 bits."""
    if isinstance(x := node[at], Tracked):
        return x
    domain.require(x is not None, f"it lacks its input {at}")
    return Tracked.exact(node.p.for_dtype("float64"), ordinary(values_of(x))).but(p=like)


def scale_at(node: Node, at: int) -> Tracked:
    found = real(node, at)
    domain.require(not np.isnan(found.value).any(), "a scale is NaN")
    return found


def _layout(node: Node) -> dict[str, int]:
    return {"axis": node.attrs.get("axis", 1), "block_size": node.attrs.get("block_size", 0)}


def _quantize(node: Node) -> OpCall:
    scale, stated = real(node, 1), node.attrs.get("output_dtype")
    dtype = dtype_of(stated or onnx.TensorProto.UINT8)
    zero = np.zeros(scale.shape, dtype) if node[2] is None else values_of(node[2])
    domain.require(not stated or zero.dtype == dtype, f"its zero point must be {dtype}")
    attrs = _layout(node) | {"saturate": bool(node.attrs.get("saturate", 1))}
    found = call(reference.quantize_linear, real(node, 0, _widest(node)), scale, zero, **attrs)
    return found.under(node.precision("precision") or scale.p)


def _widest(node: Node) -> Precision:
    return node.p.for_dtype("float64")


def _dequantize(node: Node) -> OpCall:
    scale = scale_at(node, 1)
    found = call(reference.dequantize_linear, node[0], scale, node[2], **_layout(node))
    return found.under(node.precision("output_dtype") or scale.p)


def narrowed(node: Node, x: Tracked, dtype: np.dtype[Any]) -> Output:
    """A Cast to 8 bits or fewer. A whole number keeps its lowest bits."""
    saturate = bool(node.attrs.get("saturate", 1))
    if "e8m0" in dtype.name:
        return to_power_of_two(x, dtype, saturate, node.attrs.get("round_mode", "up"))
    if (
        "int" in dtype.name
        and isinstance(node[0], np.ndarray)
        and "float" not in node[0].dtype.name
    ):
        wrapped: Array = ordinary(node[0]).astype(np.int8).astype(dtype)
        return Bounded(wrapped, np.abs(ordinary(wrapped)), np.zeros(wrapped.shape))
    return to_codes(x, dtype, saturate)


RULES: dict[str, Rule] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "com.microsoft.QuantizeLinear": _quantize,
    "com.microsoft.DequantizeLinear": _dequantize,
    "DynamicQuantizeLinear": lambda node: dynamically_quantized(node[0]),
}
