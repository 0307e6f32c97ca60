"""The simulated model, with a switch for each rounding to 16 bits.

A node that is kept takes and gives float32. So a tensor reaches a node unrounded only if that node and its
writer are both kept. The converter leaves a weight alone only if no node needs it converted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper, numpy_helper

from conformance.core.values import is_same
from conformance.frontends.onnx.protos import defined_in, renamed
from conformance.model.graph.graph import Weight
from conformance.model.graph.names import Names
from conformance.model.layers.survey import ACTUAL
from conformance.model.simulation.machine import Machine
from conformance.model.simulation.narrowing import CONSTANTS, Narrowing
from conformance.model.simulation.switching import Choice, Owners, Switched
from conformance.model.simulation.widening import rounding_nodes, wide, wide_node, wide_weight
from reference.numerics import Array


def inputs_for(narrowing: Narrowing) -> dict[str, Array]:
    """The runtime's values stand in for those of a node that has no reference."""
    survey = narrowing.survey
    given = {**survey.model.inputs, **{name: survey.kept[ACTUAL, name] for name in survey.opaque}}
    return {name: wide(array) for name, array in given.items()}


@dataclass
class Casting:
    """`edges` has the switches of each tensor. The model's outputs stand for the watched tensors."""

    narrowing: Narrowing
    edges: dict[str, list[Owners]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._survey, self._graph = self.narrowing.survey, self.narrowing.survey.model.graph
        self._names = Names(defined_in(self._graph.proto.graph))
        self._weights = {name: wide_weight(self._graph.lent(name)) for name in self._graph.weights}
        self._narrowed = {name: self._narrowed_weight(name) for name in self._graph.weights}
        self._unchanged: set[str] = set()
        steps = [step for at in range(len(self._graph.nodes)) for step in self._steps(at)]
        ends = [self._edge(name, ()) or self._copy(name) for name in self._survey.watched]
        self.model = Switched(
            Machine(self._survey.runner),
            self._graph,
            [*steps, *ends],
            self._weights,
            inputs_for(self.narrowing),
            [each.outputs[0] if isinstance(each, Choice) else each.output[0] for each in ends],
        )

    def _steps(self, at: int) -> Iterator[onnx.NodeProto | Choice]:
        graph, node = self._graph, self._graph.nodes[at]
        if not self._survey.opaque.keys().isdisjoint(node.output):
            return
        edges = {name: edge for name in graph.reads[at] if (edge := self._edge(name, [node.name]))}
        yield from edges.values()
        kept = wide_node(node, {name: edge.outputs[0] for name, edge in edges.items()})
        weights = {name: own for name in graph.reads[at] if (own := self._narrowed.get(name))}
        owners = [graph.nodes[each].name for name in weights for each in graph.readers[name]]
        converted = renamed(kept, weights, str)
        for each in converted.attribute if node.op_type in CONSTANTS else ():
            if each.name == "value" and self._narrows(node.output[0], each.t):
                owners.append(node.name)
            elif each.name == "value":
                self._unchanged.add(node.output[0])
        outputs = [*filter(None, node.output)]
        yield Choice(frozenset(owners), [converted], [kept], outputs) if owners else kept

    def _edge(self, name: str, readers: Sequence[str]) -> Choice | None:
        graph = self._graph
        if (
            name in graph.weights
            or name in self._unchanged
            or not self._survey.model.can_pass(name, False)
        ):
            return None
        if not (dtype := self.narrowing.narrow_dtype(name)):
            return None
        writers = [graph.nodes[graph.writers[name]].name] if name in graph.writers else []
        self.edges.setdefault(name, []).append(owners := frozenset([*writers, *readers]))
        copy = self._copy(name)
        return Choice(
            owners,
            rounding_nodes(dtype, name, self._names.fresh(name), copy.output[0]),
            [copy],
            copy.output,
        )

    def _copy(self, name: str) -> onnx.NodeProto:
        return helper.make_node("Identity", [name], [self._names.fresh(name)])

    def _narrowed_weight(self, name: str) -> str:
        """The name of what it is converted to, unless that is the same."""
        weight, narrowing = self._weights[name], self.narrowing

        def read() -> Array:
            return wide(narrowing.narrowed(name, weight.read(), is_constant=True))

        if not narrowing.converts or is_same(read(), weight.read()):
            return ""
        self._weights[own := self._names.fresh(name)] = Weight(weight.dims, weight.data_type, read)
        return own

    def _narrows(self, name: str, tensor: onnx.TensorProto) -> bool:
        """Converts a constant, and tells whether that changes it."""
        array = numpy_helper.to_array(tensor)
        found = np.asarray(wide(self.narrowing.narrowed(name, array, is_constant=True)))
        tensor.CopyFrom(numpy_helper.from_array(found))
        return not is_same(found, array)
