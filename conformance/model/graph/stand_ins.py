"""For inferring types: nodes of ONNX's own, in the place of those that only onnxruntime defines.

ONNX knows nothing of such a node's outputs, and so nothing of any tensor after them. A node with
subgraphs has a stand-in too, which is without their weights.
"""

import math
from collections.abc import Iterator

import onnx
from onnx import helper

from conformance.frontends.onnx.protos import subgraphs, type_of
from conformance.frontends.onnx.rules import RULES

_MOST_FOR_INFERENCE = 1024  # Elements. A larger weight is no shape.
ANY_SHAPE = helper.make_tensor_value_info("opconform: any shape", onnx.TensorProto.INT64, None)
# For each output, a dtype or the place of the input whose dtype it has. An output that is not listed has
# the first input's. A pair is an optional input, and what holds without it.
Source = int | str | tuple[int, int | str]
_SOURCES: dict[str, tuple[Source, ...]] = {
    "BiasDropout": (0, "BOOL"),
    "DequantizeLinear": (1,),
    "EmbedLayerNormalization": (2, "INT32", 2),
    "GatherBlockQuantized": (2,),
    "GroupQueryAttention": (0, (3, 0), (4, 0)),
    "MatMulInteger16": ("INT32",),
    "MatMulIntegerToFloat": (2,),
    "MulInteger": ("INT32",),
    "QAttention": (3, 3),
    "QEmbedLayerNormalization": ("FLOAT", "INT32"),
    "QGemm": ((8, "FLOAT"),),
    "QLinearConcat": (1,),
    "QLinearConv": (7,),
    "QLinearWhere": (1,),
    "QuantizeLinear": ((2, "UINT8"),),
    "SimplifiedLayerNormalization": (1, "FLOAT"),
    "SkipLayerNormalization": (0, "FLOAT", "FLOAT"),
    "SkipSimplifiedLayerNormalization": (0, "FLOAT", "FLOAT"),
    "LayerNormalization": (1, "FLOAT", "FLOAT"),
}
# An output that is typed as the first input is shaped as that too.
_KEEP_SHAPE = ("Gelu", "Normalization", "RotaryEmbedding")


def is_small(weight: onnx.TensorProto) -> bool:
    return math.prod(weight.dims) <= _MOST_FOR_INFERENCE


def stand_ins(node: onnx.NodeProto, opset: int) -> Iterator[onnx.NodeProto]:
    """The node itself if ONNX knows it, or if we do not."""
    if any(subgraphs(node)):
        found = helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
        found.attribute.extend(_lightened(each, opset) for each in node.attribute)
        yield found
        return
    is_standard = type_of(node) == node.op_type
    is_ours = type_of(node) in RULES and (is_standard or node.domain == "com.microsoft")
    if not (is_ours and any(node.input)) or (is_standard and onnx.defs.has(node.op_type, opset)):
        yield node
        return
    for at, name in enumerate(node.output):
        if not name:
            continue
        source = source_of(node, at)
        if isinstance(source, str):
            unshaped, to = f"opconform: {name}", getattr(onnx.TensorProto, source)
            yield helper.make_node("Reshape", [ANY_SHAPE.name] * 2, [unshaped])
            yield helper.make_node("Cast", [unshaped], [name], to=to)
        elif not _has(node, source):
            continue
        elif not source and node.op_type.endswith(_KEEP_SHAPE):
            yield helper.make_node("Identity", node.input[:1], [name])
        else:
            yield helper.make_node("Reshape", [node.input[source], ANY_SHAPE.name], [name])


def _lightened(attribute: onnx.AttributeProto, opset: int) -> onnx.AttributeProto:
    if not attribute.HasField("g"):
        return attribute
    body = attribute.g
    nodes = [each for node in body.node for each in stand_ins(node, opset)]
    weights = [
        each
        if is_small(each)
        else onnx.TensorProto(name=each.name, dims=each.dims, data_type=each.data_type)
        for each in body.initializer
    ]
    found = helper.make_graph(
        nodes, "body", body.input, body.output, weights, value_info=body.value_info
    )
    return helper.make_attribute(attribute.name, found)


def source_of(node: onnx.NodeProto, output: int) -> int | str:
    sources = _SOURCES.get(node.op_type, ())
    found = sources[output] if output < len(sources) else 0
    if isinstance(found, tuple):
        return found[0] if _has(node, found[0]) else found[1]
    return found


def _has(node: onnx.NodeProto, place: int) -> bool:
    return any(node.input[place : place + 1])
