"""A 16-bit model's nodes and weights in float32, and the nodes that round as 16 bits do."""

from collections.abc import Mapping

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from conformance.frontends.onnx.protos import renamed
from conformance.model.graph.graph import Weight
from reference.numerics import Array

SIXTEEN_BITS = {"float16": TensorProto.FLOAT16, "bfloat16": TensorProto.BFLOAT16}
_NAMING_A_TYPE = ("to", "dtype", "output_dtype", "stash_type", "precision", "softmax_precision")


def wide(array: Array) -> Array:
    return array.astype(np.float32) if array.dtype.name in SIXTEEN_BITS else array


def wide_node(node: onnx.NodeProto, names: Mapping[str, str]) -> onnx.NodeProto:
    """A copy, whose tensors have these `names`."""
    found = renamed(node, names, str)
    for each in found.attribute:
        if each.name in _NAMING_A_TYPE and each.i in SIXTEEN_BITS.values():
            each.i = TensorProto.FLOAT
        elif each.t.data_type in SIXTEEN_BITS.values():
            each.t.CopyFrom(numpy_helper.from_array(wide(numpy_helper.to_array(each.t))))
    return found


def wide_weight(weight: Weight) -> Weight:
    if weight.data_type not in SIXTEEN_BITS.values():
        return weight
    return Weight(weight.dims, TensorProto.FLOAT, lambda: wide(weight.read()))


def rounding_nodes(dtype: str, given: str, between: str, result: str) -> list[onnx.NodeProto]:
    return [
        helper.make_node("Cast", [given], [between], to=SIXTEEN_BITS[dtype]),
        helper.make_node("Cast", [between], [result], to=TensorProto.FLOAT),
    ]


def rounds_to(node: onnx.NodeProto) -> str:
    """The 16-bit dtype that it casts to, if any."""
    kinds = [each.i for each in node.attribute if each.name == "to" and node.op_type == "Cast"]
    return next((name for name, kind in SIXTEEN_BITS.items() if kind in kinds), "")
