"""What a pass made of a graph, for the report to show."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.files import arrays
from conformance.frontends.onnx.evaluation import constants
from conformance.frontends.onnx.protos import dtype_of, plain_node, type_of
from conformance.graphs.onnx.protos import axes_of
from reference.numerics import Array
from reports.format.graphs import GraphNode
from reports.format.sketches import Node, Sketch, Tensor

_MOST_LISTED = 64
_SPELLED = {"value": None} | {
    f"value_{kind}{plural}": dtype
    for kind, dtype in (("float", np.float32), ("int", np.int64))
    for plural in ("", "s")
}


def is_changed(before: bytes, after: bytes) -> bool:
    """Whether an input, a node or a constant differs. Where a constant is kept does not count."""
    return _substance(before) != _substance(after)


def sketch_of_model(content: bytes) -> Sketch:
    graph = onnx.load_from_string(content).graph
    known = stored_in(graph)
    return Sketch(
        tuple(_declared(each) for each in graph.input if each.name not in known),
        tuple(_constant(*each) for each in known.items()),
        tuple(_node(each) for each in graph.node if known.keys().isdisjoint(each.output)),
        tuple(each.name for each in graph.output),
    )


def stored_in(graph: onnx.GraphProto) -> dict[str, Array]:
    """Its initializers, and what its Constant nodes hold."""
    return constants(graph) | {
        node.output[0]: _held(each)
        for node in graph.node
        if type_of(node) == "Constant"
        for each in node.attribute
        if each.name in _SPELLED
    }


def _held(attribute: onnx.AttributeProto) -> Array:
    if dtype := _SPELLED[attribute.name]:
        return np.asarray(helper.get_attribute_value(attribute), dtype)
    return numpy_helper.to_array(attribute.t)


def _substance(content: bytes) -> object:
    graph = onnx.load_from_string(content).graph
    known = stored_in(graph)
    nodes = [
        (node.domain, node.op_type, [*node.input], [*node.output], _attributes(node))
        for node in graph.node
        if known.keys().isdisjoint(node.output)
    ]
    inputs = [_declared(each) for each in graph.input if each.name not in known]
    return inputs, nodes, {name: (a.dtype, a.shape, a.tobytes()) for name, a in known.items()}


def _attributes(node: onnx.NodeProto) -> set[bytes]:
    return {each.SerializeToString() for each in node.attribute}


def _declared(value: onnx.ValueInfoProto) -> Tensor:
    kind = value.type.tensor_type.elem_type
    return Tensor(value.name, dtype_of(kind).name if kind else "no tensor", axes_of(value))


def _constant(name: str, array: Array) -> Tensor:
    is_listed = arrays.listed_size(array.shape) <= _MOST_LISTED
    return Tensor(
        name, array.dtype.name, array.shape, arrays.shortest(array) if is_listed else None
    )


def _node(proto: onnx.NodeProto) -> Node:
    """A real attribute is a float32, and gets no more digits than that has."""
    node = plain_node(proto)
    reals = {n: float(str(np.float32(x))) for n, x in node.attrs.items() if isinstance(x, float)}
    return Node.of(GraphNode(node.kind, node.inputs, node.outputs, {**node.attrs, **reals}))
