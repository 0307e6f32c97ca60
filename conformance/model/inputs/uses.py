"""Where a graph uses the values of a tensor, in its subgraphs too."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import onnx

from conformance.frontends.onnx import exact
from conformance.frontends.onnx.protos import inner_nodes, subgraphs
from conformance.model.graph.graph import Graph
from reports.format.grouping import grouped


@dataclass(frozen=True, eq=False)
class Uses:
    graph: Graph

    @cached_property
    def nodes(self) -> list[onnx.NodeProto]:
        return [each for node in self.graph.nodes for each in (node, *inner_nodes(node))]

    @cached_property
    def bodies(self) -> list[onnx.GraphProto]:
        return [self.graph.proto.graph, *(body for node in self.nodes for body in subgraphs(node))]

    @cached_property
    def results(self) -> set[str]:
        """The outputs of the graph, and of each subgraph."""
        return {each.name for body in self.bodies for each in body.output}

    @cached_property
    def stored(self) -> dict[str, list[int]]:
        """The shapes of weights and constants."""
        found = {each.name: [*each.dims] for body in self.bodies for each in body.initializer}
        constants = (node for node in self.nodes if node.op_type == "Constant")
        return found | {n.output[0]: [*a.t.dims] for n in constants for a in n.attribute}

    @cached_property
    def _readers(self) -> dict[str, list[onnx.NodeProto]]:
        return grouped((name, node) for node in self.nodes for name in dict.fromkeys(node.input))

    def takers(self, name: str) -> Iterator[tuple[onnx.NodeProto, str]]:
        """Each node that takes the tensor's values, however they are moved first, and by what name."""
        waiting, seen = [name], {name, ""}
        while waiting:
            taken = waiting.pop()
            for node in self._readers.get(taken, ()):
                yield node, taken
                if _passes_on(node, taken):
                    waiting += [each for each in node.output if each not in seen]
                    seen |= set(node.output)

    def is_given_back(self, name: str) -> bool:
        """Whether its values are among the results."""
        later = (node.output for node, taken in self.takers(name) if _passes_on(node, taken))
        return any(not self.results.isdisjoint(names) for names in ([name], *later))


def whole_attribute(node: onnx.NodeProto, name: str, default: int = 0) -> int:
    return next((each.i for each in node.attribute if each.name == name), default)


def _passes_on(node: onnx.NodeProto, taken: str) -> bool:
    is_index = node.op_type.startswith("Gather") and taken in node.input[1:]
    is_moved = exact.only_moves(node) and node.op_type != "Shape" and not is_index
    return is_moved or node.op_type == "Cast"
