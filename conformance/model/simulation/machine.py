"""Evaluates nodes in float64. One that has no reference is run on the runtime."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.values import is_narrow
from conformance.frontends.onnx.evaluation import unknown
from conformance.frontends.onnx.protos import renamed, type_of
from conformance.model.graph import plain
from conformance.model.graph.graph import Graph, declared
from conformance.model.layers.draws import random_nodes
from conformance.model.layers.running import Runner
from conformance.model.simulation.widening import rounds_to
from reference.numerics import Array


@dataclass(frozen=True)
class Machine:
    """It notes the types of the nodes `left_to_the_runtime`, but for draws."""

    runner: Runner
    left_to_the_runtime: set[str] = field(default_factory=set)

    def as_run(self, array: Array) -> Array:
        """As the runtime gets it."""
        dtype = "float64" if self.runner.model.main_dtype == "float64" else "float32"
        is_real = is_float(array.dtype) and not is_narrow(array.dtype)
        return rounded(array, dtype) if is_real else array

    def outputs(self, graph: Graph, at: int, given: Mapping[str, Array]) -> dict[str, Array]:
        """There are none if the node has no answer, or lacks an input."""
        node = graph.nodes[at]
        if len(given) < len(graph.reads[at]):
            return {}
        if self.is_opaque(graph, at):
            return self._on_the_runtime(graph, node, given)
        return _rounded_by(node, plain.outputs(node, graph.opset, given))

    def is_opaque(self, graph: Graph, at: int) -> bool:
        node = graph.nodes[at]
        return bool(unknown(node, graph.opset) or (_is_draw(node) and node.op_type != "Dropout"))

    def walk(
        self, graph: Graph, inputs: Mapping[str, Array]
    ) -> Iterator[tuple[int, dict[str, Array]]]:
        """As `plain.walk`, but a cast to 16 bits rounds."""
        for at, given, found in plain.steps(graph, inputs):
            found |= _rounded_by(graph.nodes[at], found) or self.outputs(graph, at, given)
            yield at, found

    def results(self, graph: Graph, inputs: Mapping[str, Array]) -> dict[str, Array]:
        made = (pair for _, found in self.walk(graph, inputs) for pair in found.items())
        return {name: array for name, array in made if name in graph.outputs}

    def _on_the_runtime(
        self, graph: Graph, node: onnx.NodeProto, given: Mapping[str, Array]
    ) -> dict[str, Array]:
        """Both models must draw the same numbers."""
        if _is_draw(node := renamed(node, {}, str)):
            if all(each.name != "seed" for each in node.attribute):
                node.attribute.append(helper.make_attribute("seed", 1.0))
        else:
            self.left_to_the_runtime.add(type_of(node))
        feed = {name: self.as_run(array) for name, array in given.items()}
        names = [name for name in node.output if name]
        ends = [onnx.ValueInfoProto(name=name) for name in names]
        model = graph.model_of([node], [declared(*pair) for pair in feed.items()], ends, ())
        outcome = self.runner.run(model.SerializeToString(), feed)
        return dict(zip(names, map(np.asarray, outcome.outputs), strict=False))


def _rounded_by(node: onnx.NodeProto, outputs: dict[str, Array]) -> dict[str, Array]:
    if dtype := rounds_to(node):
        return {name: widened(rounded(array, dtype)) for name, array in outputs.items()}
    return outputs


def _is_draw(node: onnx.NodeProto) -> bool:
    return any(each is node for each in random_nodes([node]))
