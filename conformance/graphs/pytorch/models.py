"""The ONNX model that an exporter made of a program, as our own references see it."""

import contextlib
from dataclasses import replace

import onnx

from conformance.frontends.onnx.evaluation import constants
from conformance.frontends.onnx.protos import plain_node
from conformance.graphs.onnx.protos import axes_of
from conformance.graphs.onnx.rewritten import Unjudged, verdict_on_values
from conformance.graphs.onnx.truth import Evaluation, like_for
from conformance.graphs.trials import Expectation
from conformance.judging.judge import judge
from conformance.ledger.patterns import Wiring
from reports.format.graphs import GraphNode


def is_right(content: bytes, expectation: Expectation) -> bool | None:
    """Whether a faultless runtime would give the program's result. None if we cannot tell."""
    try:
        outcome, _ = verdict_on_values(onnx.load_from_string(content), expectation)
    except Unjudged:
        return None
    return not judge(expectation.truth, outcome, sharp=False).divergences


def wiring_of(content: bytes, expectation: Expectation) -> Wiring:
    """With the values of its tensors, up to the first node that has no answer."""
    graph, case = onnx.load_from_string(content).graph, expectation.case
    stored = constants(graph)
    found = Evaluation(case.opset, {**stored, **case.inputs}, like_for(""))
    with contextlib.suppress(ValueError):
        for node in graph.node:
            found.add(node)
    declared = (*graph.input, *graph.value_info, *graph.output)
    dynamic = {v.name for v in declared if any(isinstance(axis, str) for axis in axes_of(v))}
    outputs = [each.name for each in graph.output]
    return Wiring([*map(_plain, graph.node)], found.tensors(), stored, outputs, dynamic)


def _plain(proto: onnx.NodeProto) -> GraphNode:
    """Exporters cast each number like some tensor. It stays a constant, as an optimiser soon finds."""
    node = plain_node(proto)
    return replace(node, inputs=node.inputs[:1]) if node.kind == "CastLike" else node
