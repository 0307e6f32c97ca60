"""Evaluates a graph in float64, without bounds. Whoever walks it may change what a node gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx

from conformance.core.dtypes import widened
from conformance.core.values import as_array, is_narrow
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import (
    BEYOND,
    evaluated,
    holds_reals,
    outputs_of,
)
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph.graph import Graph
from reference.numerics import Array, Precision, Tracked

# From a node's place, and the name and value of one of its inputs, what the node is given.
Reading = Callable[[int, str, Array], Array]
_VALUES_ONLY = replace(Precision.of("float32"), values_only=True)


def as_it_is(at: int, name: str, array: Array) -> Array:
    return array


def walk(
    graph: Graph, inputs: Mapping[str, Array], reading: Reading = as_it_is
) -> Iterator[tuple[int, dict[str, Array]]]:
    """Each node's place, with its outputs by name. They are missing where no op knows the node.

    What the dict holds when the walk goes on is what later nodes get.
    """
    live = {name: as_array(value) for name, value in inputs.items()}
    for at, node in enumerate(graph.nodes):
        given = {
            name: reading(at, name, graph.weight(name) if name in graph.weights else live[name])
            for name in graph.reads[at]
            if name in live or name in graph.weights
        }
        found = outputs(node, graph.opset, given) if len(given) == len(graph.reads[at]) else {}
        del given
        yield at, found
        live |= {name: array for name, array in found.items() if name in graph.readers}
        for name in graph.reads[at]:
            if graph.readers[name][-1] == at:
                live.pop(name, None)


def steps(
    graph: Graph, inputs: Mapping[str, Array]
) -> Iterator[tuple[int, dict[str, Array], dict[str, Array]]]:
    """A walk that also tells what each node took, before what it gave."""
    given: dict[str, Array] = {}

    def noted(at: int, name: str, array: Array) -> Array:
        given[name] = array
        return array

    for at, found in walk(graph, inputs, noted):
        yield at, given, found
        given.clear()


def outputs(node: onnx.NodeProto, opset: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """Of one node."""
    arrays = [given[name] if name else None for name in node.input]
    try:
        with np.errstate(all="ignore"):
            if type_of(node) == "If":  # One that is known only moves data.
                values = evaluated([node], opset, given)
                return {name: np.asarray(values[name]) for name in node.output if name}
            found = _values(node, opset, arrays)
    except BEYOND:
        return {}
    return {name: array for name, array in zip(node.output, found, strict=False) if name}


def _values(proto: onnx.NodeProto, opset: int, given: Sequence[Array | None]) -> Sequence[Array]:
    reals = [
        each is not None and holds_reals(each.dtype) and not is_narrow(each.dtype) for each in given
    ]
    if exact.rule_of(proto, any(reals)) and sum(reals) <= 1:
        return _plain(outputs_of(proto, opset, given))  # A table need not be widened.
    wide = [widened(each) if real else each for each, real in zip(given, reals, strict=True)]  # type: ignore[arg-type]
    if exact.rule_of(proto, True):
        return _plain(outputs_of(proto, opset, wide))
    held = [
        Tracked(each, _VALUES_ONLY) if real else each  # type: ignore[arg-type]
        for each, real in zip(wide, reals, strict=True)
    ]
    found = _plain(outputs_of(proto, opset, held, _VALUES_ONLY))
    return [each if is_narrow(each.dtype) else widened(each) for each in found]


def _plain(values: Sequence[object]) -> list[Array]:
    return [np.asarray(getattr(each, "value", each)) for each in values]
