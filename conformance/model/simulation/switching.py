"""A model in which each step of a conversion can be switched off, as keeping its nodes in float does."""

import contextlib
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import onnx
from onnx import helper

from conformance.backends.program import Blueprint
from conformance.backends.stages import StageError
from conformance.core.dtypes import is_float
from conformance.core.layouts import Operands
from conformance.frontends.onnx.protos import every_node, read_by, renamed
from conformance.model.graph.graph import Graph, Weight, declared, without_shapes
from conformance.model.layers.running import MOST_MODEL_BYTES
from conformance.model.simulation.machine import Machine
from conformance.workers.pool import Built
from reference.numerics import Array

# The names of the nodes that need a step. It is taken unless all of them are kept in float.
Owners = frozenset[str]
_SWITCHES = "opconform: switches"
_FLOAT32_NOISE = 1e-4


@dataclass(frozen=True)
class Choice:
    """Two ways to the same `outputs`. While all of the `enclosing` steps are taken, so is this one."""

    owners: Owners
    converted: Sequence[onnx.NodeProto]
    kept: Sequence[onnx.NodeProto]
    outputs: Sequence[str]
    enclosing: Sequence[Owners] = ()


@dataclass(frozen=True, eq=False)
class Switched:
    """It has the opsets of the graph that it is `like`, and takes inputs such as the `example`."""

    machine: Machine
    like: Graph
    steps: Sequence[onnx.NodeProto | Choice]
    weights: Mapping[str, Weight]
    example: Mapping[str, Array]
    outputs: Sequence[str]

    @cached_property
    def switches(self) -> dict[Owners, int]:
        """In the order of execution."""
        found = dict.fromkeys(each.owners for each in self.steps if isinstance(each, Choice))
        return {owners: at for at, owners in enumerate(found)}

    @cached_property
    def enclosing(self) -> dict[Owners, Sequence[Owners]]:
        choices = (each for each in self.steps if isinstance(each, Choice))
        return {each.owners: each.enclosing for each in choices if each.enclosing}

    def exactly(self, on: Collection[Owners], inputs: Mapping[str, Array]) -> dict[str, Array]:
        nodes: list[onnx.NodeProto] = []
        for step in self.steps:
            if isinstance(step, Choice):
                nodes += step.converted if step.owners in on else step.kept
            else:
                nodes.append(step)
        return self.machine.results(self._graph(nodes, self.weights, self.example), inputs)

    def quickly(self, on: Collection[Owners], inputs: Mapping[str, Array]) -> dict[str, Array]:
        """In float32 on the runtime, which is many times faster. Empty if that does not run it."""
        if not self._built:
            return {}
        feed = {**inputs, _SWITCHES: np.array([owners in on for owners in self.switches])}
        outcome = self.machine.runner.pool.run_one(self._built, Operands(feed, {}))
        return dict(zip(self.outputs, outcome.outputs, strict=False))

    @cached_property
    def _built(self) -> Built | None:
        """Its optimiser would fuse the very steps that are to be measured."""
        runner, weights = self.machine.runner, dict(self.weights)
        weights |= {
            f"{_SWITCHES} {at}": Weight.holding(np.array(at)) for at in self.switches.values()
        }
        inputs = {**self.example, _SWITCHES: np.zeros(len(self.switches), bool)}
        graph = self._graph([*self._branching()], weights, inputs)
        if (
            runner.backend.runtime.rewrites
            and sum(map(graph.weight_bytes, graph.weights)) < MOST_MODEL_BYTES
        ):
            body = graph.proto.graph
            model = graph.model_of(graph.nodes, body.input, body.output, graph.weights)
            for node in every_node(model.graph.node):
                node.name = ""
            with contextlib.suppress(StageError):
                blueprint = Blueprint("model", "float32", optimised=False)
                return runner.pool.load(runner.backend, blueprint, model.SerializeToString())
        return None

    def _branching(self) -> Iterator[onnx.NodeProto]:
        for at in self.switches.values():
            yield helper.make_node(
                "Gather", [_SWITCHES, f"{_SWITCHES} {at}"], [f"{_SWITCHES} {at} on"]
            )
        for step in self.steps:
            if not isinstance(step, Choice):
                yield step
                continue
            yield helper.make_node(
                "If",
                [f"{_SWITCHES} {self.switches[step.owners]} on"],
                step.outputs,
                then_branch=_branch(step.converted, step.outputs, "converted"),
                else_branch=_branch(step.kept, step.outputs, "kept"),
            )

    def _graph(
        self,
        nodes: Sequence[onnx.NodeProto],
        weights: Mapping[str, Weight],
        inputs: Mapping[str, Array],
    ) -> Graph:
        taken = dict.fromkeys(name for node in nodes for name in read_by(node))
        return self.like.alike(
            nodes,
            [without_shapes(declared(*pair)) for pair in inputs.items()],
            [onnx.ValueInfoProto(name=name) for name in self.outputs],
            {name: weights[name] for name in taken if name in weights},
        )


def _branch(nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], mark: str) -> onnx.GraphProto:
    names = {name: f"{name}, {mark}" for name in outputs}
    ends = [onnx.ValueInfoProto(name=name) for name in names.values()]
    return helper.make_graph([renamed(node, names, str) for node in nodes], mark, [], ends)


@dataclass(frozen=True, eq=False)
class Sample:
    """One set of inputs, and how far a set of outputs is from the true one."""

    model: Switched
    inputs: Mapping[str, Array]
    error_of: Callable[[Mapping[str, Array]], float]
    _exact: dict[frozenset[Owners], dict[str, Array]] = field(default_factory=dict)

    def exact_error(self, on: frozenset[Owners]) -> float:
        return self.error_of(self.exact_outputs(on))

    def exact_outputs(self, on: frozenset[Owners]) -> dict[str, Array]:
        """The last are kept, since those of the list that is verified are told too."""
        if on not in self._exact:
            self._exact.clear()
            self._exact[on] = self.model.exactly(on, self.inputs)
        return self._exact[on]

    @np.errstate(all="ignore")
    def quick_error(self, on: Collection[Owners]) -> float:
        found = self.model.quickly(on, self.inputs)
        for name, (own, true) in self._offsets.items():
            if name in found and found[name].shape == own.shape:
                moved = found[name] - own + true if is_float(own.dtype) else found[name]
                found[name] = np.where(found[name] == own, true, moved)
        return self.error_of(found) if found else math.inf

    @cached_property
    def _offsets(self) -> dict[str, tuple[Array, Array]]:
        """With nothing converted, the runtime's outputs and the exact ones. Float32 may break a tie the
        other way, and that is not the conversion's doing.
        """
        own = self.model.quickly((), self.inputs)
        if not own or self.error_of(own) <= _FLOAT32_NOISE:
            return {}
        true = self.exact_outputs(frozenset())
        return {n: (a, true[n]) for n, a in own.items() if n in true and a.shape == true[n].shape}
