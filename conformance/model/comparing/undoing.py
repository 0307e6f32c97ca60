"""Builds the model in which each region is either as it was converted, or as it is in the original."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import onnx
from onnx import helper

from conformance.core.dtypes import is_float
from conformance.core.values import is_same
from conformance.frontends.onnx.protos import renamed
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.conversion import Conversion
from conformance.model.comparing.regions import Region
from conformance.model.graph.graph import Graph, Weight
from conformance.model.graph.names import Names
from conformance.model.simulation.switching import Choice, Switched
from reference.numerics import Array

# A tensor on one set of inputs, in one of its three forms.
Form = Callable[[Alignment, str], Array]


def switched(conversion: Conversion) -> tuple[Switched, list[dict[str, Array]]]:
    """With each set of inputs for it. Those hold the constants that follow from the inputs' shapes too."""
    pair, builder = conversion.pair, _Builder(conversion)
    steps = [step for region in conversion.regions for step in builder.steps(region)]
    graph, feeds = pair.converted.graph, builder.feeds
    return Switched(pair.machine, graph, steps, builder.weights, feeds[0], graph.outputs), feeds


def as_stored(alignment: Alignment, name: str) -> Array:
    """A constant or a rounded tensor of the converted model, with what that loses."""
    converted, graph = alignment.pair.converted, alignment.pair.converted.as_stored
    if name in graph.weights:
        return graph.weight(name)

    def taken(each: str) -> Array:
        own = alignment.tensors.get(each)
        is_whole = own and (converted.is_varying(each) or not is_float(own.dtype))
        return alignment.value(each) if is_whole else as_stored(alignment, each)

    at = graph.writers[name]
    return alignment.pair.machine.outputs(graph, at, {n: taken(n) for n in graph.reads[at]})[name]


def _as_restored(alignment: Alignment, name: str) -> Array:
    return alignment.value(name)


def _as_original(alignment: Alignment, name: str) -> Array:
    return alignment.pair.true[name]


class _Builder:
    def __init__(self, conversion: Conversion) -> None:
        self._conversion, self._pair = conversion, conversion.pair
        self._names = Names([*self._pair.converted.graph.writers, *self._pair.inputs])
        self._constants: dict[tuple[Form, str], str] = {}
        self.weights: dict[str, Weight] = {}
        self.feeds = [
            {name: self._pair.machine.as_run(array) for name, array in each.pair.inputs.items()}
            for each in conversion.alignments
        ]

    def steps(self, region: Region) -> Sequence[onnx.NodeProto | Choice]:
        """A change is undone, so that what is left is the loss alone."""
        conversion = self._conversion
        if any(name in each.forced for each in conversion.alignments for name in region.outputs):
            return self._original(region)
        kept = self._original(region) if self._needs_the_original(region) else self._own(region, ())
        if not (owners := conversion.owners.get(region)):
            return kept
        converted = self._own(region, conversion.lossy(region))
        return [Choice(owners, converted, kept, [*region.outputs], conversion.enclosing(region))]

    def _needs_the_original(self, region: Region) -> bool:
        """Its nodes may be of another opset, so they serve only where the converted ones cannot: for a
        weight that has no source, and an activation that a rounding may have taken in.
        """
        conversion = self._conversion
        rounds = any(map(self._pair.converted.rounding, region.nodes))
        is_loose = not conversion.loose.isdisjoint(conversion.lossy(region))
        return is_loose or (rounds and bool(region.original))

    def _own(self, region: Region, lossy: Sequence[str]) -> list[onnx.NodeProto]:
        """Several regions may work out the same tensor on their way, so those get new names."""
        converted, names = self._pair.converted, {name: name for name in region.outputs}
        graph, nodes = converted.graph, list[onnx.NodeProto]()
        for at in region.nodes:
            is_lossy = graph.nodes[at].output[0] in lossy
            nodes += converted.rounded(at) if is_lossy else [converted.unrounded(at)]
            for name in (name for name in graph.reads[at] if not converted.is_varying(name)):
                form = (
                    (as_stored, graph)
                    if name in lossy
                    else (_as_restored, self._pair.restored.graph)
                )
                names[name] = self._constant(name, *form)
        inner = (name for node in nodes for name in node.output if name and name not in names)
        names |= {name: self._names.fresh(name, "inner") for name in inner}
        return [renamed(node, names, self._names.fresh) for node in nodes]

    def _original(self, region: Region) -> list[onnx.NodeProto]:
        original, nodes = self._pair.original, list[onnx.NodeProto]()
        names = {name: self._names.fresh(name, "taken") for name in region.taken}
        for name, own in region.taken.items():
            nodes += self._fitted(own, _as_restored, own, names[name], _as_original, name)
        for at in region.original:
            for name in (name for name in original.graph.reads[at] if name not in names):
                names[name] = self._constant(name, _as_original, original.graph)
            node = original.unrounded(at)
            names |= {name: self._names.fresh(name, "original") for name in node.output if name}
            nodes.append(renamed(node, names, self._names.fresh))
        for name, other in region.outputs.items():
            nodes += self._fitted(names[other], _as_original, other, name, _as_restored, name)
        return nodes

    def _fitted(
        self, given: str, own_form: Form, own: str, result: str, wanted_form: Form, wanted: str
    ) -> Iterator[onnx.NodeProto]:
        """The two models may hold a tensor in other shapes, and whole numbers in other dtypes."""
        first = self._conversion.alignments[0]
        array, like = own_form(first, own), wanted_form(first, wanted)
        if not is_float(like.dtype) and like.dtype != array.dtype:
            to = helper.np_dtype_to_tensor_dtype(like.dtype)
            yield helper.make_node("Cast", [given], [given := self._names.fresh(result)], to=to)
        if like.shape == array.shape:
            yield helper.make_node("Identity", [given], [result])
        else:
            shape = self._constant(wanted, functools.partial(_shape_of, wanted_form))
            yield helper.make_node("Reshape", [given, shape], [result])

    def _constant(self, name: str, form: Form, graph: Graph | None = None) -> str:
        if (form, name) in self._constants:
            return self._constants[form, name]
        self._constants[form, name] = own = self._names.fresh(name, "constant")
        if graph and name in graph.weights:
            self.weights[own] = graph.lent(name)
            return own
        values = [
            self._pair.machine.as_run(form(each, name)) for each in self._conversion.alignments
        ]
        if all(is_same(values[0], each) for each in values[1:]):
            self.weights[own] = Weight.holding(values[0])
        else:
            for feed, array in zip(self.feeds, values, strict=True):
                feed[own] = array
        return own


def _shape_of(form: Form, alignment: Alignment, name: str) -> Array:
    return np.array(form(alignment, name).shape, np.int64)
