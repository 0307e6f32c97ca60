"""A runtime module: onnxruntime, with the fault that each node's doc string names.

After the fault, "/inside" limits it to a node inside a subgraph, and "/fused" to one whose first input
is not exposed.
"""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.planted import FAULTS
from conformance.backends.onnx.ort import onnxruntime
from conformance.frontends.onnx.protos import subgraphs


def _one_trip_more(node, model):
    one, more = f"{node.name}_one", f"{node.name}_more"
    nodes = [
        helper.make_node("Constant", [], [one], value=numpy_helper.from_array(np.int64(1))),
        helper.make_node("Add", [node.input[0], one], [more]),
    ]
    node.input[0] = more
    return [*nodes, node]


def _other_branch(node, model):
    negation = helper.make_node("Not", node.input, [f"{node.name}_not"])
    node.input[0] = negation.output[0]
    return [negation, node]


def _forward(node, model):
    next(each for each in node.attribute if each.name == "scan_input_directions").ints[0] = 0
    return [node]


_FAULTS = FAULTS | {
    "one trip more": _one_trip_more,
    "other branch": _other_branch,
    "forward": _forward,
}


def _spoil(graph, model, is_inside):
    given = {*(name for node in graph.node for name in node.output)}
    hidden, nodes = given - {getattr(each, "name", each) for each in graph.output}, []
    for node in graph.node:
        for body in subgraphs(node):
            _spoil(body, model, True)
        fault, _, limit = node.doc_string.partition("/")
        applies = {"": True, "inside": is_inside, "fused": not hidden.isdisjoint(node.input[:1])}
        nodes += _FAULTS[fault](node, model) if fault and applies[limit] else [node]
    found = onnx.GraphProto(node=nodes)
    graph.ClearField("node")
    graph.node.extend(found.node)


def load_onnx(model):
    proto = onnx.load_from_string(model)
    for graph in (proto.graph, *proto.functions):
        _spoil(graph, proto, False)
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    return lambda inputs: session.run(None, dict(inputs))
