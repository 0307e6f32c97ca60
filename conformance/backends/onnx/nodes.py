"""Runs one node of a graph on a runtime, and all the others on ONNX's own evaluator."""

import contextlib
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, inliner, numpy_helper
from onnx.reference import ReferenceEvaluator

from conformance.backends.program import Blueprint
from reference.numerics import Array

_MOST_NODES = 200


def one_at_a_time(
    code: str, blueprint: Blueprint, model: bytes, inputs: Mapping[str, Array], expand: str
) -> list[tuple[str, list[Array]]]:
    """The evaluator's outputs under the name "", then each node's type with the outputs that it gives.

    Nodes of the type `expand` are first replaced by ONNX's definition of them.
    """
    proto = onnx.shape_inference.infer_shapes(onnx.load_from_string(model))
    if expand:
        proto = inliner.inline_selected_functions(
            proto, [("", expand)], inline_schema_functions=True
        )
    nodes, graph = list(proto.graph.node), proto.graph
    values = {each.name: numpy_helper.to_array(each) for each in graph.initializer} | dict(inputs)
    true = _evaluated(proto, nodes, values)
    found = [("", [true[output.name] for output in graph.output])]
    for index, node in enumerate(nodes[:_MOST_NODES]):
        with contextlib.suppress(Exception):  # Such as a loop that reads the graph around it.
            theirs = dict(zip(node.output, _alone(code, blueprint, proto, node, true), strict=True))
            after = _evaluated(proto, nodes[index + 1 :], true | theirs)
            found.append((node.op_type, [after[output.name] for output in graph.output]))
    return found


def _evaluated(proto: Any, nodes: Sequence[Any], values: Mapping[str, Array]) -> dict[str, Array]:
    made = {name for node in nodes for name in node.output}
    given = {name: array for name, array in values.items() if name not in made}
    with np.errstate(all="ignore"):
        found = ReferenceEvaluator(_model(proto, nodes, given, {}, {})).run(
            None, given, intermediate=True
        )
    return {name: np.asarray(array) for name, array in found.items() if name}


def _alone(
    code: str, blueprint: Blueprint, proto: Any, node: Any, true: Mapping[str, Array]
) -> Sequence[Array]:
    """Integers go in as constants, since an importer may need to know a shape or an axis."""
    inputs = {name: true[name] for name in node.input if name}
    constants = {name: array for name, array in inputs.items() if array.dtype.kind == "i"}
    fed = {name: array.copy() for name, array in inputs.items() if name not in constants}
    model = _model(proto, [node], fed, constants, {name: true[name] for name in node.output})
    return importlib.import_module(code).load(blueprint, model.SerializeToString())(fed)


def _model(
    proto: Any,
    nodes: Sequence[Any],
    inputs: Mapping[str, Array],
    constants: Mapping[str, Array],
    outputs: Mapping[str, Array],
) -> Any:
    def declared(arrays: Mapping[str, Array]) -> list[Any]:
        kind = helper.np_dtype_to_tensor_dtype
        return [helper.make_tensor_value_info(n, kind(a.dtype), a.shape) for n, a in arrays.items()]

    tensors = [numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "part", declared(inputs), declared(outputs), tensors)
    return helper.make_model(graph, opset_imports=proto.opset_import, ir_version=proto.ir_version)
