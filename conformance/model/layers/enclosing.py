"""Puts a part of a body back inside a control node, for a fault that a runtime has only there."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.model.graph.graph import is_tensor, without_shapes
from conformance.model.graph.places import BodyRun

_OURS = "opconform: "


def enclose(model: onnx.ModelProto, run: BodyRun) -> None:
    """In an If that is always taken, or a Loop of one iteration. It takes and gives what it did."""
    graph = model.graph
    if not all(is_tensor(each) and each.type.tensor_type.elem_type for each in graph.output):
        return
    results = [without_shapes(each) for each in graph.output]
    for each in graph.output:
        each.name = f"{_OURS}outer {each.name}"
    names = [each.name for each in graph.output]
    if run.iteration is None:
        body = helper.make_graph(graph.node, "body", [], results)
        nodes = [
            _constant("true", np.True_),
            helper.make_node("If", [_OURS + "true"], names, then_branch=body, else_branch=body),
        ]
    else:
        nodes = _loop(graph, results, names)
    graph.ClearField("node")
    graph.ClearField("value_info")
    graph.node.extend(nodes)


def _loop(
    graph: onnx.GraphProto, results: list[onnx.ValueInfoProto], names: list[str]
) -> list[onnx.NodeProto]:
    count, before, after = (
        helper.make_tensor_value_info(_OURS + name, kind, [])
        for name, kind in (
            ("count", onnx.TensorProto.INT64),
            ("before", onnx.TensorProto.BOOL),
            ("after", onnx.TensorProto.BOOL),
        )
    )
    inner = [*graph.node, helper.make_node("Identity", [before.name], [after.name])]
    body = helper.make_graph(inner, "body", [count, before], [after, *results])
    rows = [f"{name} rows" for name in names]
    return [
        _constant("true", np.True_),
        _constant("one", np.int64(1)),
        _constant("zero", np.int64(0)),
        helper.make_node("Loop", [_OURS + "one", _OURS + "true"], rows, body=body),
        *(helper.make_node("Gather", [f"{n} rows", _OURS + "zero"], [n]) for n in names),
    ]


def _constant(name: str, value: np.generic) -> onnx.NodeProto:
    tensor = numpy_helper.from_array(np.asarray(value))
    return helper.make_node("Constant", [], [_OURS + name], value=tensor)
