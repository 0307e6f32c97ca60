"""A user's model as the ledger's patterns see it."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from conformance.core.dtypes import FLOATS, INTEGERS, rounded
from conformance.frontends.onnx.protos import plain_node
from conformance.ledger.patterns import Wiring
from conformance.model.graph import plain
from conformance.model.graph.graph import fixed_shape
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.survey import ACTUAL
from reference.numerics import Array
from reports.format.graphs import GraphNode

_REACH, _MOST_NEAR = (
    6,
    200,
)  # Steps from some nodes to the first of a pattern, and nodes within those.


def wiring_of(model: ModelWithInputs, kept: DiskArrays | None = None) -> Wiring:
    """A survey has `kept` some of its tensors. The others are worked out if a condition asks."""
    graph, types = model.graph, model.open_types
    dynamic = {name for name, value in types.items() if fixed_shape(value) is None}
    nodes, values = [*map(plain_node, graph.nodes)], _Values(model, kept or DiskArrays())
    return Wiring(nodes, values, graph.weights, set(graph.outputs), dynamic)


def around(whole: Wiring, nodes: Collection[GraphNode]) -> Wiring:
    """In which a pattern is sought only near these nodes. Its conditions still see the whole."""
    near, last = dict.fromkeys(nodes), list(nodes)
    for _ in range(_REACH):
        names = (name for node in last for name in (*node.inputs, *node.outputs) if name)
        beside = (each for name in names for each in _nodes_at(whole, name))
        last = [each for each in dict.fromkeys(beside) if each not in near][:_MOST_NEAR]
        near |= dict.fromkeys(last)
    found = Wiring([*near], whole.values, whole.stored, whole.outputs, whole.dynamic)
    vars(found).update(readers=whole.readers, writers=whole.writers, constants=whole.constants)
    return found


def _nodes_at(whole: Wiring, name: str) -> list[GraphNode]:
    """Nodes that only share a constant are no neighbours."""
    writer = [whole.writers[name]] if name in whole.writers else []
    return writer if name in whole.constants else [*writer, *whole.readers.get(name, ())]


@dataclass(frozen=True, eq=False)
class _Values(Mapping[str, Array]):
    model: ModelWithInputs
    kept: DiskArrays
    _made: DiskArrays = field(default_factory=DiskArrays)
    _tried: set[int] = field(default_factory=set)

    def __getitem__(self, name: str) -> Array:
        for at in self._needed_for(name):
            self._evaluate(at)
        return self._at_hand(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    @cached_property
    def _names(self) -> list[str]:
        return [*self.model.inputs, *self.model.graph.weights, *self.model.graph.writers]

    def _at_hand(self, name: str) -> Array:
        """Raises `KeyError`."""
        if name in self.model.inputs:
            return self.model.inputs[name]
        if name in self.model.graph.weights:
            return self.model.graph.weight(name)
        return self.kept[ACTUAL, name] if (ACTUAL, name) in self.kept else self._made[name]

    def _needed_for(self, name: str) -> list[int]:
        graph, found, waiting = self.model.graph, set[int](), [name]
        while waiting:
            at = graph.writers.get(each := waiting.pop())
            if not (at is None or at in found or at in self._tried or (ACTUAL, each) in self.kept):
                found.add(at)
                waiting += graph.reads[at]
        return sorted(found)

    def _evaluate(self, at: int) -> None:
        graph = self.model.graph
        self._tried.add(at)
        try:
            given = {name: self._at_hand(name) for name in graph.reads[at]}
        except KeyError:  # An earlier node has no reference.
            return
        for name, array in plain.outputs(graph.nodes[at], graph.opset, given).items():
            dtype = str(self.model.dtype(name))
            self._made[name] = rounded(array, dtype) if dtype in FLOATS + INTEGERS else array
