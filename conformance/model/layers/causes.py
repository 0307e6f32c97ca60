"""Whose fault a layer's deviation is, and whether the ledger knows it."""

from collections.abc import Mapping, Sequence

import onnx

from conformance.backends.onnx import graph as built_graphs
from conformance.backends.program import Program
from conformance.backends.records import Backend
from conformance.backends.registry import GRAPH
from conformance.core.outcome import Outcome
from conformance.frontends.onnx import exact
from conformance.judging.judge import Truth
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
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
    """The entry that explains it, where the layer is one op of the catalogue."""
    target = _direct(runner.backend).at(runner.model.graph.opset)
    for case in cases_of(runner.model, layer, inputs):
        scoped = ledger.scoped(Program(case.variant(), target))
        found = JudgedCase.of(Truth.under(runner.model.precision, case), outcome, scoped)
        if found.status == "known":
            return found.parts[0][1]
    return None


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
