"""Finds the steps that a model's control nodes take on its inputs. The runtime's own values decide."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np
import onnx

from conformance.frontends.onnx import exact
from conformance.frontends.onnx.control import has_steps
from conformance.frontends.onnx.evaluation import holds_reals
from conformance.frontends.onnx.protos import read_by
from conformance.model.graph import plain
from conformance.model.graph.graph import declared, is_tensor
from conformance.model.graph.unrolling import Unroller
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.grouping import layers_between
from conformance.model.layers.running import Runner
from reference.numerics import Array


def unrolled(runner: Runner, survivors: Collection[str] | None) -> Runner:
    """For the model without control nodes that does the same on these inputs."""
    model = runner.model
    if not any(map(has_steps, model.graph.nodes)):
        return runner
    graph = Unroller(model.graph, survivors, _Tracer(runner).value_of).unrolled()
    return replace(runner, model=replace(model, graph=graph))


@dataclass(frozen=True)
class _Tracer:
    """It works out no more than a decision needs, in the layers that the survey will have."""

    runner: Runner
    _kept: DiskArrays = field(default_factory=DiskArrays)

    def value_of(self, unroller: Unroller, name: str) -> Array:
        some = unroller.before(name, self._kept)
        if some and not self._worked_out(unroller, some):
            self._run(unroller, some, name)
        return self._value(unroller, name)

    def _value(self, unroller: Unroller, name: str) -> Array:
        if name in unroller.weights:
            return unroller.weights[name].read()
        inputs = self.runner.model.inputs
        return inputs[name] if name in inputs else self._kept[name]

    def _worked_out(self, unroller: Unroller, some: list[int]) -> bool:
        """Where nothing rounds, as in counting, there is one right answer, and no run is needed."""
        nodes, found = [unroller.nodes[at] for at in some], dict[str, Array]()
        if not all(exact.rule_of(node, False) for node in nodes):
            return False
        for node in nodes:
            given = {n: found[n] if n in found else self._value(unroller, n) for n in read_by(node)}
            if not exact.rule_of(node, any(holds_reals(each.dtype) for each in given.values())):
                return False
            if not (outputs := plain.moved(node, unroller.source.opset, given)):
                return False
            found |= outputs
        for name in found.keys() & {*unroller.borders.intersection(found), *nodes[-1].output}:
            self._kept[name] = found[name]
        return True

    def _run(self, unroller: Unroller, some: list[int], wanted: str) -> None:
        nodes = [unroller.nodes[at] for at in some]
        own = {name for node in nodes for name in node.output}
        taken = dict.fromkeys(name for node in nodes for name in read_by(node) if name not in own)
        given = {n: self._value(unroller, n) for n in taken if n not in unroller.weights}
        inputs = [_declared(unroller, name, array) for name, array in given.items()]
        output = unroller.known.get(wanted, onnx.ValueInfoProto(name=wanted))
        graph = unroller.graph_of(some, inputs, [output])
        runner = replace(self.runner, model=replace(self.runner.model, graph=graph, inputs=given))
        for run in runner.layers(layers_between(graph, runner.exposed())):
            if run.outcome.fault:
                node = graph.nodes[run.layer.last].name
                raise ValueError(
                    f"its steps depend on {node}, which the runtime does not run by itself: "
                    f"{run.outcome.message}"
                )
            for name, array in run.outputs.items():
                self._kept[name] = np.asarray(array)


def _declared(unroller: Unroller, name: str, array: Array) -> onnx.ValueInfoProto:
    known = unroller.source.inputs.get(name) or unroller.known.get(name)
    return known if known and not is_tensor(known) else declared(name, array)
