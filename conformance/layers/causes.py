"""Whose fault a layer's deviation is, and whether the ledger knows it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import onnx

from conformance.backends.onnx import graph as built_graphs
from conformance.backends.program import Program
from conformance.backends.records import Backend
from conformance.backends.registry import GRAPH
from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.core.errors import UsageError
from conformance.core.outcome import Outcome
from conformance.files.cases import attributes
from conformance.graphs import exact
from conformance.graphs.evaluation import BEYOND, evaluated, held
from conformance.judging.judge import Truth
from conformance.layers.grouping import Fed, Layer
from conformance.layers.running import Runner
from conformance.layers.verdicts import judged
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.search.judged import JudgedCase
from reference.bounds import Array
from reference.tracked.array import Tracked

OPTIMISER = "'s graph optimiser"


def at_fault(runner: Runner, layer: Layer, inputs: Mapping[str, Array]) -> str:
    runtime = runner.backend.runtime
    name = runtime.component or runtime.name
    if not runtime.rewrites:
        return name
    plain = runner.part([layer], inputs, optimised=False)
    is_cured = not plain.fault and not judged(runner.fed, layer, inputs, plain.outputs).symptom
    return name + OPTIMISER * is_cured


def entry_for(
    runner: Runner, layer: Layer, inputs: Mapping[str, Array], outcome: Outcome, ledger: Ledger
) -> Entry | None:
    """The entry that explains it, where the layer is one op of the catalogue."""
    target = _direct(runner.backend).at(runner.fed.graph.opset)
    for case in _cases(runner.fed, layer, inputs):
        scoped = ledger.scoped(Program(case.variant(), target))
        found = JudgedCase.of(Truth.under(runner.fed.precision, case), outcome, scoped)
        if found.status == "known":
            return found.parts[0][1]
    return None


def fusions_like(runner: Runner, layer: Layer, ledger: Ledger) -> list[Entry]:
    """The entries of this runtime's fusions whose witness is made of such nodes."""
    backend, own = _direct(runner.backend), _kinds(runner.fed.named(layer))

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


def _cases(fed: Fed, layer: Layer, inputs: Mapping[str, Array]) -> Iterator[Case]:
    """From the references that its last node calls, and from an op of the node's own name."""
    *before, last = (fed.graph.nodes[at] for at in layer.nodes)
    calls: list[Any] = []
    try:
        given = {**inputs, **{name: fed.graph.weight(name) for name in layer.weights}}
        values = evaluated(before, fed.graph.opset, given)
        if not all(isinstance(values[name], np.ndarray) for name in last.input if name):
            return
        taken = {name: held(values[name]) for name in last.input if name}  # type: ignore[arg-type]
        noting = {
            n: replace(x, p=replace(x.p, calls=calls))
            for n, x in taken.items()
            if isinstance(x, Tracked)
        }
        evaluated([last], fed.graph.opset, taken | noting)
    except BEYOND:
        return
    dtype = str(fed.dtype(layer.outputs[0]))
    for name, args, named in [*calls[:1], (last.op_type.lower(), [*taken.values()], {})]:
        if (op := CATALOGUE.ops.get(name)) and dtype in op.dtypes:
            bound = dict(zip(op.inputs, args, strict=False)) | named
            try:
                arrays = {k: _array(bound[k], dtype) for k in op.inputs if bound.get(k) is not None}
                attrs = attributes(op, {k: v for k, v in bound.items() if k not in op.inputs})
                Truth.of(case := Case(op, dtype, arrays, attrs))
            except (UsageError, *BEYOND):
                continue
            yield case


def _array(value: Any, dtype: str) -> Array:
    return rounded(value.value, dtype) if isinstance(value, Tracked) else np.asarray(value)
