"""Whose fault a layer's deviation is, and whether the ledger knows it."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import onnx

from conformance.backends.onnx import graph as built_graphs
from conformance.backends.program import Program
from conformance.backends.records import Backend
from conformance.backends.registry import GRAPH
from conformance.core.case import Case
from conformance.core.op import Input
from conformance.core.outcome import Outcome
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import BEYOND, evaluated
from conformance.frontends.onnx.protos import type_of
from conformance.judging.judge import Truth
from conformance.ledger.entries import NODE_INPUTS, Entry
from conformance.ledger.matching import Ledger
from conformance.model.graph.subgraph import case_of
from conformance.model.layers.cases import cases_of
from conformance.model.layers.grouping import Layer
from conformance.model.layers.running import Runner
from conformance.model.layers.verdicts import judged
from conformance.search.judged import JudgedCase
from reference.numerics import Array

OPTIMISER = "'s graph optimiser"


def at_fault(runner: Runner, layer: Layer, inputs: Mapping[str, Array]) -> str:
    runtime = runner.backend.runtime
    name = runtime.component or runtime.name
    if not runtime.rewrites:
        return name
    plain = runner.part([layer], inputs, optimised=False)
    is_cured = not plain.fault and not judged(runner.model, layer, inputs, plain.outputs).symptom
    return name + OPTIMISER * is_cured


def entry_for(
    runner: Runner, layer: Layer, inputs: Mapping[str, Array], outcome: Outcome, ledger: Ledger
) -> Entry | None:
    """The entry that explains it, as a case of the catalogue or else as a node."""
    model, target = runner.model, _direct(runner.backend).at(runner.model.graph.opset)
    views = [
        (case, ledger.scoped(Program(case.variant(), target)))
        for case in cases_of(model, layer, inputs)
    ]
    kind, dtype = type_of(model.graph.nodes[layer.last]), str(model.dtype(layer.outputs[0]))
    if (scoped := ledger.for_node(kind, dtype, target)).entries:
        with contextlib.suppress(*BEYOND):
            views.append((_node_case(runner, layer, inputs), scoped))
    for case, scoped in views:
        found = JudgedCase.of(Truth.under(model.precision, case), outcome, scoped)
        if found.status == "known":
            return found.parts[0][1]
    return None


def _node_case(runner: Runner, layer: Layer, inputs: Mapping[str, Array]) -> Case:
    """The last node alone, with the names that the ledger has for its inputs."""
    graph, node = runner.model.graph, onnx.NodeProto()
    *before, last = (graph.nodes[at] for at in layer.nodes)
    weights = {name: graph.weight(name) for name in layer.weights}
    values, arrays = evaluated(before, graph.opset, {**inputs, **weights}), {}
    node.CopyFrom(last)
    for at, name in enumerate(last.input):
        if name:
            if not isinstance(value := values[name], np.ndarray):
                raise ValueError(f"rounding leaves {name} open")
            node.input[at] = NODE_INPUTS[at] if at < len(NODE_INPUTS) else f"input {at}"
            arrays[node.input[at]] = value
    case = case_of([node], graph.opset, arrays, layer.outputs)
    # Its axes are not known, so no condition on an input holds element by element.
    return replace(case, op=replace(case.op, inputs=dict.fromkeys(arrays, Input(axes=""))))


def fusions_like(runner: Runner, layer: Layer, ledger: Ledger) -> list[Entry]:
    """The entries of this runtime's fusions whose witness is made of such nodes."""
    backend, own = _direct(runner.backend), _kinds(layer.named(runner.model))

    def nodes_of(entry: Entry) -> Sequence[onnx.NodeProto]:
        program = Program(entry.witness_case().variant(), backend.at(entry.witness.opset))
        return onnx.load_from_string(built_graphs.export(program.blueprint())).graph.node

    fusions = (e for e in ledger.entries if e.cure and e.cure.unoptimised)
    return [e for e in fusions if e.witness.backend == backend.name and _kinds(nodes_of(e)) == own]


def _direct(backend: Backend) -> Backend:
    """On that route, the ledger has what the runtime does with a node."""
    return next(each for each in backend.runtime.backends if each.source == GRAPH)


def _kinds(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """A scale and a bias are optional."""
    return {node.op_type for node in nodes if not exact.only_moves(node)} - {"Mul", "Add"}
