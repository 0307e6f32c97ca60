"""QuantizeLinear and DequantizeLinear, by tensor, axis or block."""

import ml_dtypes
import numpy as np
import onnx

from conformance.core.node import Node, Recognition
from conformance.core.values import ordinary
from conformance.frontends.onnx.protos import dtype_of
from reference.numerics import Array, Bounded, Precision, domain
from reference.numerics.arithmetic import cast, divide, multiply
from reference.numerics.named import unknown
from reference.numerics.selections import maximum, minimum, stepped
from reference.numerics.tracked import Tracked

_WHOLE = Precision.of("float32")  # It holds every code of up to 16 bits.


def _quantize(node: Node) -> Bounded:
    """Near a tie, two codes are right. A kernel may add the zero point before it rounds."""
    stated = node.attrs.get("output_dtype") or onnx.TensorProto.UINT8
    dtype = dtype_of(stated) if node[2] is None else node[2].dtype
    domain.require("int" in dtype.name, f"it gives {dtype}")
    x, scale, zero = _real(node[0]), *_parameters(node, node[0].shape)
    p = node.precision("precision") or scale.p
    steps = divide(cast(x, p), cast(scale, p))
    steps = steps.within(np.where(zero != 0, _WHOLE.u * (steps.size + np.abs(zero)), 0))
    ends = ml_dtypes.iinfo(dtype)  # type: ignore[no-untyped-call]
    codes = stepped(np.rint, steps)
    codes = codes.but(value=codes.value + zero, p=_WHOLE)
    codes = unknown(minimum(maximum(codes, int(ends.min)), int(ends.max)), np.isnan(codes.value))
    value = np.nan_to_num(codes.value).astype(np.int32).astype(dtype)
    return Bounded(value, codes.size, np.broadcast_to(codes.reach, codes.shape))


def _dequantize(node: Node) -> Tracked:
    codes = node[0].value if isinstance(node[0], Bounded) else node[0]
    scale, zero = _parameters(node, codes.shape)
    steps = Tracked(np.asarray(ordinary(codes) - zero, np.float64), Precision.of("float64"))
    if isinstance(node[0], Bounded):
        steps = steps.within(node[0].bound, 1)
    p = node.precision("output_dtype") or scale.p
    return multiply(cast(steps, p), cast(scale, p))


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
    return x if isinstance(x, Tracked) else Tracked.exact(_WHOLE, ordinary(x))


QUANTIZATION: dict[str, Recognition] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
}
