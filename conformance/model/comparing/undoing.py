"""Builds the model in which each region is either as it was converted, or as it is in the original."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import helper

from conformance.core.dtypes import is_float, rounded
from conformance.core.values import is_narrow, is_same
from conformance.frontends.onnx.protos import renamed
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.conversion import Conversion
from conformance.model.comparing.regions import Region
from conformance.model.graph.graph import Graph, Weight
from conformance.model.graph.names import Names
from conformance.model.simulation.switching import Choice, Switched
from reference.numerics import Array

ValueOf = Callable[[Alignment], Array]


def switched(conversion: Conversion) -> tuple[Switched, list[dict[str, Array]]]:
    """With each set of inputs for it. Those hold the constants that follow from the inputs' shapes too."""
    pair, builder = conversion.pair, _Builder(conversion)
    steps = [step for region in conversion.regions for step in builder.steps(region)]
    feeds = [
        {name: builder.as_run(array) for name, array in each.pair.inputs.items()} | feed
        for each, feed in zip(conversion.alignments, builder.feeds, strict=True)
    ]
    graph = pair.converted.graph
    return Switched(pair.machine, graph, steps, builder.weights, feeds[0], graph.outputs), feeds


def as_stored(alignment: Alignment, name: str) -> Array:
    """A constant or a rounded tensor of the converted model, with what that loses."""
    converted, machine = alignment.pair.converted, alignment.pair.machine
    graph = converted.as_stored
    if name in graph.weights:
        return graph.weight(name)
    given = {
        each: alignment.value(each)
        if each in alignment.tensors and _is_whole(alignment, each)
        else as_stored(alignment, each)
        for each in graph.reads[graph.writers[name]]
    }
    return machine.outputs(graph, graph.writers[name], given)[name]


def _is_whole(alignment: Alignment, name: str) -> bool:
    """Whether it varies, or holds no reals."""
    return alignment.pair.converted.is_varying(name) or not is_float(alignment.tensors[name].dtype)


@dataclass
class _Builder:
    conversion: Conversion
    weights: dict[str, Weight] = field(default_factory=dict)
    _constants: dict[tuple[str, str], str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        graph = self.conversion.pair.converted.graph
        self._names = Names([*graph.writers, *graph.inputs])
        self.feeds: list[dict[str, Array]] = [{} for _ in self.conversion.alignments]

    def steps(self, region: Region) -> Sequence[onnx.NodeProto | Choice]:
        """A change is undone, so that what is left is the loss alone."""
        conversion = self.conversion
        is_changed = any(
            name in each.forced for each in conversion.alignments for name in region.outputs
        )
        if is_changed:
            return self._original(region)
        if not (owners := conversion.owners.get(region)):
            return (
                self._own(region, is_lossy=False)
                if not (conversion.is_rounding(region) and region.original)
                else self._original(region)
            )
        drops_a_node = conversion.is_rounding(region) and region.original
        is_loose = not conversion.loose.isdisjoint(conversion.lossy(region))
        has_inner_roundings = not conversion.is_rounding(region) and any(
            map(conversion.pair.converted.rounding, region.nodes)
        )
        kept = (
            self._original(region)
            if drops_a_node or is_loose or has_inner_roundings
            else self._own(region, is_lossy=False)
        )
        return [Choice(owners, self._own(region, is_lossy=True), kept, [*region.outputs])]

    def _own(self, region: Region, is_lossy: bool) -> list[onnx.NodeProto]:
        pair, nodes = self.conversion.pair, list[onnx.NodeProto]()
        converted, lossy = pair.converted, self.conversion.lossy(region) if is_lossy else []
        for at in region.nodes:
            node = converted.graph.nodes[at]
            if node.output[0] in lossy:
                nodes += converted.rounded(at)
            else:
                nodes.append(
                    helper.make_node("Identity", node.input[:1], node.output)
                    if converted.rounding(at)
                    else node
                )

        def constant(name: str) -> str:
            if name in lossy:
                return self._constant(
                    "stored", name, converted.graph, lambda each: as_stored(each, name)
                )
            return self._constant(
                "restored", name, pair.restored.graph, lambda each: each.value(name)
            )

        read = {
            n
            for at in region.nodes
            for n in converted.graph.reads[at]
            if not converted.is_varying(n)
        }
        return self._renamed(
            nodes, {n: constant(n) for n in sorted(read)} | {n: n for n in region.outputs}
        )

    def _original(self, region: Region) -> list[onnx.NodeProto]:
        pair, names, nodes = self.conversion.pair, dict[str, str](), list[onnx.NodeProto]()
        graph = pair.original.graph
        for name, own in region.taken.items():
            names[name] = self._names.fresh(name, "taken")
            nodes += self._fitted(
                own,
                names[name],
                lambda each, n=name: each.pair.true[n],
                lambda each, n=own: each.value(n),
            )  # type: ignore[misc]
        for at in region.original:
            node = graph.nodes[at]
            for name in (n for n in graph.reads[at] if n not in names):
                names[name] = self._constant(
                    "original", name, graph, lambda each, n=name: each.pair.true[n]
                )  # type: ignore[misc]
            names |= {name: self._names.fresh(name, "original") for name in node.output if name}
            own = (
                helper.make_node("Identity", node.input[:1], node.output)
                if pair.original.rounding(at)
                else node
            )
            nodes.append(renamed(own, names, self._names.fresh))
        for name, other in region.outputs.items():
            nodes += self._fitted(
                names[other],
                name,
                lambda each, n=name: each.value(n),
                lambda each, n=other: each.pair.true[n],
            )  # type: ignore[misc]
        return nodes

    def _fitted(
        self, given: str, result: str, wanted: ValueOf, own: ValueOf
    ) -> Iterator[onnx.NodeProto]:
        """The two models may hold a tensor in other shapes, and whole numbers in other dtypes."""
        first = self.conversion.alignments[0]
        like, array = wanted(first), own(first)
        if not is_float(like.dtype) and like.dtype != array.dtype:
            to = helper.np_dtype_to_tensor_dtype(like.dtype)
            yield helper.make_node("Cast", [given], [given := self._names.fresh(result)], to=to)
        if like.shape == array.shape:
            yield helper.make_node("Identity", [given], [result])
        else:
            shape = self._constant(
                "shape", result, None, lambda each: np.array(wanted(each).shape, np.int64)
            )
            yield helper.make_node("Reshape", [given, shape], [result])

    def _renamed(
        self, nodes: Sequence[onnx.NodeProto], names: Mapping[str, str]
    ) -> list[onnx.NodeProto]:
        """Several regions may work out the same tensor on their way."""
        inner = {
            n: self._names.fresh(n, "inner")
            for node in nodes
            for n in node.output
            if n and n not in names
        }
        return [renamed(node, {**names, **inner}, self._names.fresh) for node in nodes]

    def _constant(self, kind: str, name: str, graph: Graph | None, value_of: ValueOf) -> str:
        if (kind, name) not in self._constants:
            self._constants[kind, name] = own = self._names.fresh(f"{name}, {kind}")
            if graph and name in graph.weights:
                self.weights[own] = graph.lent(name)
                return own
            first, *others = values = [
                self.as_run(value_of(each)) for each in self.conversion.alignments
            ]
            if all(is_same(first, each) for each in others):
                self.weights[own] = Weight.holding(first)
            else:
                for feed, array in zip(self.feeds, values, strict=True):
                    feed[own] = array
        return self._constants[kind, name]

    def as_run(self, array: Array) -> Array:
        is_double = self.conversion.pair.machine.runner.model.main_dtype == "float64"
        is_real = is_float(array.dtype) and not is_narrow(array.dtype)
        return rounded(array, "float32") if is_real and not is_double else array
