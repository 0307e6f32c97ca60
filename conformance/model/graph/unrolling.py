"""Writes down the steps that a graph's control nodes take on one input, as a graph without them.

The branch that is taken stands in the place of its If, and each iteration in that of its loop. So a
node inside a body is a layer like any other.
"""

from collections import ChainMap, Counter
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import onnx
from onnx import helper, numpy_helper

from conformance.frontends.onnx import control, protos
from conformance.frontends.onnx.evaluation import BEYOND
from conformance.model.graph.graph import Graph, Weight, without_shapes
from conformance.model.graph.names import Names
from conformance.model.graph.places import Address, BodyRun, Passage, Place, Unrolling
from reference.numerics import Array

_MOST_STEPS = 100_000  # The nodes that loops may add. Each takes about a millisecond to judge.
_FIRST_STEPS = 2000  # These are kept of a control node that cannot be followed to its end.


class TooLongError(ValueError):
    """It ends the outermost loop, and not only the one that met the limit."""


@dataclass(frozen=True)
class _Scope:
    """`names` are the unrolled graph's. Unless it `is_fused`, the runtime's fusions here are not known."""

    address: Address
    inside: tuple[BodyRun, ...]
    names: ChainMap[str, str]
    is_fused: bool = True

    @property
    def mark(self) -> str:
        return ".".join(str(each.iteration) for each in self.inside if each.iteration is not None)


class Unroller:
    """`value_of` gives a tensor that it has written down, or raises `ValueError`. The `survivors` are the
    tensors that the runtime's fusions leave in the user's graph, if it can tell.
    """

    def __init__(
        self,
        graph: Graph,
        survivors: Collection[str] | None,
        value_of: Callable[["Unroller", str], Array],
    ) -> None:
        self.source, self._fused, self._value_of = graph, survivors, value_of
        self.names = Names(protos.defined_in(graph.proto.graph))
        self.nodes: list[onnx.NodeProto] = []
        self.writers: dict[str, int] = {}
        self.weights = {name: graph.lent(name) for name in graph.weights}
        self.known = dict(graph.known)
        self.borders, self.changing, self._survivors = set[str](), set[str](), set[str]()
        self._places: list[Place] = []
        self._passages: list[Passage] = []
        self._loose: set[str] = set()
        # A body's constants are written down once, however often it runs.
        self._constants: dict[tuple[Address, str], str] = {}
        self._most_nodes = _MOST_STEPS + len([*protos.every_node(graph.nodes)])

    def unrolled(self) -> Graph:
        self._add_all(self.source.nodes, _Scope((), (), ChainMap()))
        inputs, outputs = self.source.inputs.values(), self.source.proto.graph.output
        return self.graph_of(range(len(self.nodes)), inputs, outputs, self._passages)

    def value(self, name: str) -> Array:
        return self._value_of(self, name)

    def before(self, name: str, known: Container[str]) -> list[int]:
        """The nodes that make this tensor of the `known` ones."""
        found, waiting = set[int](), [name]
        while waiting:
            name = waiting.pop()
            if name in self.writers and name not in known and self.writers[name] not in found:
                found.add(self.writers[name])
                waiting += protos.read_by(self.nodes[self.writers[name]])
        return sorted(found)

    def graph_of(
        self,
        some: Sequence[int],
        inputs: Iterable[onnx.ValueInfoProto],
        outputs: Iterable[onnx.ValueInfoProto],
        passages: Sequence[Passage] = (),
    ) -> Graph:
        """Of some of the nodes that it has written down."""
        nodes, outputs = [self.nodes[at] for at in some], list(outputs)
        own = dict.fromkeys(name for node in nodes for name in node.output)
        taken = [name for node in nodes for name in protos.read_by(node)]
        ends = dict.fromkeys(each.name for each in outputs)
        needed = [name for passage in passages for name in passage.names.values()]
        weights = {n: self.weights[n] for n in (*taken, *ends, *needed) if n in self.weights}
        unrolling = Unrolling(
            self.source.nodes,
            [self._places[at] for at in some],
            passages,
            {name for name in own if name in self.borders},
            None if self._fused is None else {name for name in own if name in self._survivors},
            self.changing,
            self._loose,
        )
        known = (self.known[name] for name in own if name in self.known and name not in ends)
        return self.source.alike(nodes, inputs, outputs, weights, known, unrolling)

    def add(self, node: onnx.NodeProto, place: Place) -> None:
        self.writers.update(dict.fromkeys(filter(None, node.output), len(self.nodes)))
        self.nodes.append(node)
        self._places.append(place)

    def is_constant(self, name: str) -> bool:
        """Whether a Constant of the user's gives it."""
        at = self.writers.get(name)
        return at is not None and self.nodes[at].op_type == "Constant" and not self.is_link(name)

    def is_link(self, name: str) -> bool:
        return name in self.writers and self._places[self.writers[name]].is_link

    def add_borders(self, names: Iterable[str]) -> None:
        self.borders.update(name for name in names if not self.is_constant(name))

    def add_body(
        self,
        body: onnx.GraphProto,
        inputs: Sequence[str],
        outer: _Scope,
        address: Address,
        run: BodyRun,
    ) -> list[str]:
        """Gives its outputs."""
        if run.iteration is not None and len(self.nodes) > self._most_nodes:
            raise TooLongError
        written = {name for node in body.node for name in node.output}
        # A runtime that moves a branch into the outer graph gives its tensors other names.
        is_fused = all(o.name in (self._fused or ()) for o in body.output if o.name in written)
        given = dict(zip((each.name for each in body.input), inputs, strict=False))
        scope = _Scope(address, (*outer.inside, run), outer.names.new_child(given), is_fused)
        for tensor in body.initializer:
            if tensor.name not in given:
                self.weights[self._constant(scope, tensor.name)] = Weight.of(tensor)
        for node in body.node:
            for name in filter(None, node.output):
                if protos.type_of(node) == "Constant":
                    self._constant(scope, name)
                else:
                    scope.names[name] = self.names.fresh(name, scope.mark)
        self._declare(body, scope)
        self._add_all(body.node, scope)
        return [scope.names.get(each.name, each.name) for each in body.output]

    def _constant(self, scope: _Scope, name: str) -> str:
        if (scope.address, name) not in self._constants:
            self._constants[scope.address, name] = self.names.fresh(name)
        scope.names[name] = self._constants[scope.address, name]
        return scope.names[name]

    def _declare(self, body: onnx.GraphProto, scope: _Scope) -> None:
        """An exporter declares the shapes that it saw, which another iteration need not have."""
        inner = body.value_info if not scope.mark else map(without_shapes, body.value_info)
        for each in (*map(without_shapes, (*body.input, *body.output)), *inner):
            if each.name in scope.names.maps[0] and each.type.WhichOneof("value"):
                name = scope.names[each.name]
                self.known[name] = helper.make_value_info(name, each.type)

    def _add_all(self, nodes: Iterable[onnx.NodeProto], scope: _Scope) -> None:
        for at, node in enumerate(nodes):
            place = Place((*scope.address, at), scope.inside)
            if control.has_steps(node):
                self._add_steps(node, place, scope)
            elif not any(scope.names.get(name) in self.writers for name in node.output):
                self._add_copy(node, place, scope)

    def _add_copy(self, node: onnx.NodeProto, place: Place, scope: _Scope) -> onnx.NodeProto:
        self.add(copy := protos.renamed(node, scope.names, self.names.fresh), place)
        pairs = zip(node.output, copy.output, strict=True)
        self._survivors.update(
            ours for name, ours in pairs if not scope.is_fused or name in (self._fused or ())
        )
        return copy

    def _add_steps(self, node: onnx.NodeProto, place: Place, scope: _Scope) -> None:
        start, reads, steps = (
            len(self.nodes),
            protos.read_by(node),
            _Steps(self, node, place, scope),
        )
        names = {name: scope.names.get(name, name) for name in (*reads, *node.output) if name}
        self.add_borders(names.values())
        try:
            inputs = [names.get(name) for name in node.input]
            results = control.stepped(node, self.source.opset, inputs, steps)
        except BEYOND as error:
            if isinstance(error, TooLongError) and place.is_repeated:
                raise
            self._give_up(start)
            why = _too_long(len(steps.runs)) if isinstance(error, TooLongError) else str(error)
            self._add_copy(node, place, scope).metadata_props.add(key=protos.LEFT_WHOLE, value=why)
            return
        self.add_borders(results)
        for name, result in zip(node.output, results, strict=False):
            if name:
                steps.link("Identity", [result], names[name])
        span, ran = range(start, len(self.nodes)), set(steps.runs)
        self._passages.append(
            Passage(node, place, span, names, steps.decisions, ran, steps.why_open)
        )

    def _give_up(self, start: int) -> None:
        """The first of the steps from `start` on stay, since their nodes can still be judged."""
        end = start + _FIRST_STEPS
        for node in self.nodes[end:]:
            for name in filter(None, node.output):
                del self.writers[name]
        del self.nodes[end:], self._places[end:]
        self._passages = [each for each in self._passages if each.span.stop <= end]
        taken = {name for node in self.nodes[start:] for name in protos.read_by(node)}
        given = {name for node in self.nodes[start:] for name in node.output if name}
        self._loose |= given - taken
        self.add_borders(given - taken)


def _too_long(runs: int) -> str:
    return (
        f"it has not ended after {runs:,} runs of its body, which is too long to follow, so only the "
        "first were judged. Give it inputs on which it ends sooner"
    )


@dataclass
class _Steps:
    """The machine that writes down the steps of one control node. A tensor is its name."""

    unroller: Unroller
    node: onnx.NodeProto
    place: Place
    scope: _Scope
    decisions: dict[str, Array] = field(default_factory=dict)
    why_open: str = ""
    runs: list[str] = field(default_factory=list)
    _unused: set[str] = field(default_factory=set)  # Links that no body has been given.

    def link(
        self, kind: str, inputs: Sequence[str], name: str, attrs: Mapping[str, Any] = {}
    ) -> str:
        node = helper.make_node(kind, inputs, [name], self.node.name, **attrs)
        self.unroller.add(node, Place(self.place.address, self.place.inside, True))
        return name

    def moved(self, kind: str, *inputs: str, **attributes: Any) -> str:
        name = self.unroller.names.fresh(f"{self.node.name}:{kind}", self.scope.mark)
        self._unused.add(name)
        return self.link(kind, inputs, name, attributes)

    def constant(self, array: Array) -> str:
        return self.moved("Constant", value=numpy_helper.from_array(array))

    def value(self, tensor: str) -> Array:
        return self.unroller.value(tensor)

    def decided(self, tensor: str) -> Array:
        self.unroller.add_borders([tensor])
        self.decisions[tensor] = self.value(tensor)
        return self.decisions[tensor]

    def body(self, name: str, inputs: Sequence[str], iteration: int | None) -> list[str]:
        body, run = dict(protos.bodies(self.node))[name], BodyRun(self.node.name, name, iteration)
        given, unseen = [], self._only_appended
        for formal, each in zip(body.input, inputs, strict=False):
            is_ready = each in self._unused or formal.name in unseen
            given.append(each if is_ready else self.moved("Identity", each))
        self._unused.clear()
        found = self.unroller.add_body(body, given, self.scope, (*self.place.address, name), run)
        taken, gave = (
            [
                ours
                for formal, ours in zip(formals, names, strict=False)
                if formal.name not in unseen
            ]
            for formals, names in ((body.input, given), (body.output, found))
        )
        self.unroller.changing.update(taken)
        self.unroller.add_borders((*taken, *gave))
        self.runs.append(name)
        return found

    @cached_property
    def _only_appended(self) -> set[str]:
        """The sequences that a Loop's body takes and gives back one longer, and does not look at. To
        show one after each iteration would take the square of their number, so all that is one layer.
        """
        found = set[str]()
        for body in protos.subgraphs(self.node) if self.node.op_type == "Loop" else ():
            uses = Counter(name for node in body.node for name in protos.read_by(node))
            uses.update(each.name for each in body.output)
            inserts = {
                (*n.input[:1], *n.output) for n in body.node if n.op_type == "SequenceInsert"
            }
            for before, after in zip(body.input[2:], body.output[1:], strict=False):
                if (pair := (before.name, after.name)) in inserts and all(
                    uses[n] == 1 for n in pair
                ):
                    found.update(pair)
        return found

    def doubt(self, why: str) -> None:
        self.why_open = why
