"""Evaluates a graph in float64, without bounds. Whoever walks it may change what a node gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import onnx

from conformance.core.dtypes import widened
from conformance.core.values import as_array, is_narrow
from conformance.frontends.onnx import control, exact
from conformance.frontends.onnx.evaluation import (
    BEYOND,
    evaluated,
    holds_reals,
    outputs_of,
    unknown,
)
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph.graph import Graph
from reference.numerics import Array, Precision, Tracked, domain

# From a node's place, and the name and value of one of its inputs, what the node is given.
Reading = Callable[[int, str, Array], Array]
_VALUES_ONLY = replace(Precision.of("float32"), values_only=True)
# A loop may never end, so a walk gives up on one after so much work, which is counted in elements.
_MOST_WORK, _WORK_OF_A_NODE = 40_000_000, 2000


def as_it_is(at: int, name: str, array: Array) -> Array:
    return array


@dataclass
class _Work:
    left: int


def walk(
    graph: Graph,
    inputs: Mapping[str, Array],
    reading: Reading = as_it_is,
    work: _Work | None = None,
) -> Iterator[tuple[int, dict[str, Array]]]:
    """Each node's place, with its outputs by name. They are missing where no op knows the node.

    What the dict holds when the walk goes on is what later nodes get. A control node is one step,
    whose bodies read their weights by themselves. To change the nodes inside, walk the unrolled graph.
    """
    live = {name: as_array(value) for name, value in inputs.items()}
    for at, node in enumerate(graph.nodes):
        # One that an unrolled graph still has could not be followed.
        has_steps = not graph.unrolled and control.has_steps(node)
        lent = graph.weights.keys() - set(node.input) if has_steps else ()
        names = [name for name in graph.reads[at] if name not in lent]
        given = {
            name: reading(at, name, graph.weight(name) if name in graph.weights else live[name])
            for name in names
            if name in live or name in graph.weights
        }
        if len(given) < len(names):
            found = {}
        elif has_steps:
            found = _Evaluator(graph, at, given, work).results()
        else:
            found = outputs(node, graph.opset, given)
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


def objections(graph: Graph, inputs: Mapping[str, Array]) -> Iterator[tuple[onnx.NodeProto, str]]:
    """Each known node that has no answer on what reaches it, and why."""
    for at, given, found in steps(graph, inputs):
        node = graph.nodes[at]
        if not (found or unknown(node, graph.opset)) and given.keys() >= set(graph.reads[at]):
            try:
                with np.errstate(all="ignore"):
                    _values(node, graph.opset, [given.get(name) for name in node.input])
            except BEYOND as error:
                yield node, str(error)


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


def moved(node: onnx.NodeProto, opset: int, given: Mapping[str, Array]) -> dict[str, Array]:
    """The outputs of a node that rounds nothing, in their own dtypes. There are none if it has no answer."""
    try:
        values = evaluated([node], opset, given)
    except BEYOND:
        return {}
    found = {name: values[name] for name in node.output if name}
    return found if all(isinstance(each, np.ndarray) for each in found.values()) else {}  # type: ignore[return-value]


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


@dataclass
class _Evaluator:
    """The machine that works out the steps of a control node. Inside a loop, it has a limit on its `work`."""

    graph: Graph
    at: int
    given: Mapping[str, Array]
    work: _Work | None

    def results(self) -> dict[str, Array]:
        node = self.graph.nodes[self.at]
        try:
            inputs = [self.given.get(name) for name in node.input]
            found = control.stepped(node, self.graph.opset, inputs, self)
        except BEYOND:
            return {}
        return {name: array for name, array in zip(node.output, found, strict=False) if name}

    def body(self, name: str, inputs: Sequence[Array], iteration: int | None) -> list[Array]:
        body = self.graph.body(self.at, name)
        found = {**self.given, **dict(zip(body.inputs, inputs, strict=False))}
        if iteration is not None:
            self.work = self.work or _Work(_MOST_WORK)
            self._spend({})
        for _, each in walk(body, found, work=self.work):
            self._spend(each)
            found |= {name: array for name, array in each.items() if name in body.outputs}
        return [body.weight(n) if n in body.weights else found[n] for n in body.outputs]

    def _spend(self, made: Mapping[str, Array]) -> None:
        if self.work:
            self.work.left -= _WORK_OF_A_NODE + sum(each.size for each in made.values())
            domain.require(self.work.left > 0, "it does not end soon enough")

    def moved(self, kind: str, *inputs: Array, **attributes: Any) -> Array:
        given = {str(at): each for at, each in enumerate(inputs)}
        node = onnx.helper.make_node(kind, given, ["result"], **attributes)
        return outputs(node, self.graph.opset, given)["result"]

    def value(self, tensor: Array) -> Array:
        return tensor

    def constant(self, array: Array) -> Array:
        return array

    def decided(self, tensor: Array) -> Array:
        return tensor

    def doubt(self, why: str) -> None:
        """It takes the usual steps."""
