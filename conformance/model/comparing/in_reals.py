"""A model as one on float32 reals, with each of its roundings to fewer bits as a step of its own.

There a rounding is an Identity. So the graph computes what the model would without quantizing its
activations, and two conversions of one model, in whatever form, compute the same.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import onnx
from onnx import helper

from conformance.frontends.onnx import exact
from conformance.frontends.onnx.protos import type_of
from conformance.frontends.onnx.rules.quantized.groups import TAKING_CODES
from conformance.model.comparing.coarse_weights import CoarseWeight
from conformance.model.graph.graph import Graph
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.disk_arrays import DiskArrays
from reference.numerics import Array


@dataclass(frozen=True)
class Rounding:
    """Its `nodes` take and give what its Identity does. Evenly spaced codes have `limits` and a `step`."""

    format: str
    nodes: Sequence[onnx.NodeProto]
    limits: tuple[float, float] | None = None
    step: float = 0


@dataclass(frozen=True, eq=False)
class InReals:
    """`roundings` are named by their results, and `coarse` has the format of each weight of few bits.
    The graph's outputs stand for those of the `source`, in their order. A node has the name of the one
    that it comes from.
    """

    source: Graph
    graph: Graph
    roundings: Mapping[str, Rounding]
    coarse: Mapping[str, str]
    _store: DiskArrays

    def coarse_weight(self, name: str) -> CoarseWeight:
        return self._store[name]  # type: ignore[return-value]

    @cached_property
    def ends(self) -> dict[str, str]:
        """For each output of the source."""
        return dict(zip(self.source.outputs, self.graph.outputs, strict=True))

    def outputs_of(self, ends: Mapping[str, Array]) -> dict[str, Array]:
        """By the source's names."""
        return {name: ends[end] for name, end in self.ends.items() if end in ends}

    @cached_property
    def formats(self) -> list[str]:
        return sorted({*self.coarse.values(), *(each.format for each in self.roundings.values())})

    @cached_property
    def as_stored(self) -> Graph:
        """With its roundings."""
        graph = self.graph
        nodes = [each for at in range(len(graph.nodes)) for each in self.rounded(at)]
        weights = {name: graph.lent(name) for name in graph.weights}
        return graph.alike(nodes, graph.inputs.values(), graph.proto.graph.output, weights)

    def rounded(self, at: int) -> Sequence[onnx.NodeProto]:
        return found.nodes if (found := self.rounding(at)) else [self.graph.nodes[at]]

    def unrounded(self, at: int) -> onnx.NodeProto:
        """As a runtime takes it: the Identity of a rounding has the scale among its inputs."""
        node = self.graph.nodes[at]
        return (
            helper.make_node("Identity", node.input[:1], node.output) if self.rounding(at) else node
        )

    def rounding(self, at: int) -> Rounding | None:
        return self.roundings.get(self.graph.nodes[at].output[0])

    @cached_property
    def varies(self) -> list[bool]:
        return ModelWithInputs(self.graph, dict.fromkeys(self.graph.inputs)).varies  # type: ignore[arg-type]

    @cached_property
    def computes(self) -> list[bool]:
        """For each node, whether it does arithmetic on what the inputs give."""
        pairs = zip(self.graph.nodes, self.varies, strict=True)
        return [varies and not exact.only_moves(node) for node, varies in pairs]

    def is_varying(self, name: str) -> bool:
        at = self.graph.writers.get(name)
        return name in self.graph.inputs if at is None else self.varies[at]

    def origin(self, at: int) -> onnx.NodeProto:
        node = self.graph.nodes[at]
        return self._by_name.get(node.name, node)

    @cached_property
    def _by_name(self) -> dict[str, onnx.NodeProto]:
        controls = (each.node for each in self.source.unrolling.passages)
        return {node.name: node for node in (*self.source.nodes, *controls)}

    def on_codes(self, some: Sequence[int]) -> Iterator[str]:
        """The names of those nodes that could not be written as ones on reals."""
        nodes = (self.graph.nodes[at] for at in some)
        return (node.name for node in nodes if type_of(node) in TAKING_CODES)
