"""Whose fault a layer's deviation is, and whether the ledger knows it."""

from collections.abc import Mapping, Sequence

import onnx

from conformance.backends.onnx import graph as built_graphs
from conformance.backends.program import Program
from conformance.backends.records import Backend
from conformance.backends.registry import GRAPH
from conformance.core.outcome import Outcome
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.rules.quantized.groups import PRODUCTS
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.model.layers import qdq
from conformance.model.layers.cases import Nodes
from conformance.model.layers.grouping import Layer, taken_apart
from conformance.model.layers.known import explained
from conformance.model.layers.running import LayerRun, Runner
from conformance.model.layers.verdicts import LayerVerdict, judged
from reference.numerics import Array

OPTIMISER = "'s graph optimiser"
_OF_REAL_WEIGHTS = "a product of real weights"


def culprit(
    runner: Runner, layer: Layer, inputs: Mapping[str, Array]
) -> tuple[LayerRun, LayerVerdict] | None:
    """The one node of a fused layer that is wrong by itself too, and then still spoils the layer."""
    model, live, found = runner.model, dict(inputs), []
    if len(pieces := taken_apart(model, layer, runner.backend.runtime.any_value)) < 2:
        return None
    for own in pieces:
        if (outcome := runner.part([own], live)).fault:
            return None
        given = {name: live[name] for name in own.inputs}
        live |= (outputs := dict(zip(own.outputs, outcome.outputs, strict=True)))
        if (verdict := judged(model, own, given, outcome.outputs)).symptom:
            found.append((LayerRun(own, given, outcome, outputs), verdict))
    is_spoilt = judged(model, layer, inputs, [live[name] for name in layer.outputs]).symptom
    return found[0] if len(found) == 1 and is_spoilt else None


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
    target = direct(runner.backend).at(runner.model.graph.opset)
    found = explained(Nodes.of(runner.model, layer, inputs), outcome, target, ledger)
    return found.parts[0][1] if found and found.parts else None


def fusions_like(runner: Runner, layer: Layer, ledger: Ledger) -> list[Entry]:
    """The entries of this runtime's fusions whose witness is made of such nodes."""
    backend, nodes = direct(runner.backend), [runner.model.graph.nodes[at] for at in layer.nodes]
    own = _kinds([*layer.named(runner.model), *(n for n in nodes if n.op_type == qdq.DEQUANTIZE)])

    def nodes_of(entry: Entry) -> Sequence[onnx.NodeProto]:
        program = Program(entry.witness_case().variant(), backend.at(entry.witness.opset))
        return onnx.load_from_string(built_graphs.export(program.blueprint())).graph.node

    fusions = (e for e in ledger.entries if e.cure and e.cure.unoptimised)
    return [e for e in fusions if e.witness.backend == backend.name and _kinds(nodes_of(e)) == own]


def direct(backend: Backend) -> Backend:
    """On that route, the ledger has what the runtime does with a node."""
    return next(each for each in backend.runtime.backends if each.source == GRAPH)


def _kinds(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    """A scale and a bias are optional. Among codes, it tells products apart by their weights."""
    dequantized = {node.output[0] for node in nodes if node.op_type == qdq.DEQUANTIZE}

    def kind(node: onnx.NodeProto) -> str:
        if not (dequantized and node.op_type in PRODUCTS):
            return node.op_type
        if node.input[0] in dequantized and node.input[1] not in dequantized:
            return _OF_REAL_WEIGHTS
        return node.op_type.replace("Gemm", "MatMul")

    found = {kind(node) for node in nodes if not exact.only_moves(node)}
    return found - {
        "Mul",
        "Add",
        qdq.QUANTIZE,
        *qdq.FOLDED_INTO_QUANTIZE * (_OF_REAL_WEIGHTS in found),
    }
