"""Whether the ledger's entries for ops explain what a runtime did with some nodes."""

import contextlib
from dataclasses import replace

import numpy as np
import onnx

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.core.op import Input
from conformance.core.outcome import Outcome
from conformance.core.values import ordinary
from conformance.frontends.onnx.evaluation import BEYOND, evaluated
from conformance.frontends.onnx.protos import type_of
from conformance.judging.judge import Truth
from conformance.ledger.entries import NODE_INPUTS
from conformance.ledger.matching import Ledger
from conformance.model.graph.subgraph import case_of
from conformance.model.layers.cases import Nodes, cases_of
from conformance.search.judged import JudgedCase


def explained(
    part: Nodes, outcome: Outcome, target: Target, ledger: Ledger, stage: str = "run"
) -> JudgedCase | None:
    """With an entry or a gap, as a case of the catalogue or else as a node."""
    views = [(case, ledger.scoped(Program(case.variant(), target))) for case in cases_of(part)]
    for at in part.computing:
        if (scoped := ledger.for_node(type_of(part.nodes[at]), part.dtype, target)).entries:
            with contextlib.suppress(*BEYOND):
                views.append((_node_case(part, at), scoped))
    outcome = replace(outcome, outputs=tuple(map(ordinary, outcome.outputs)))
    for case, scoped in views:
        truth = Truth.under(part.precision, case)
        found = JudgedCase.of(truth, _with_unused(outcome, truth, part), scoped, stage)
        if found.status in ("known", "unsupported"):
            return found
    return None


def _with_unused(outcome: Outcome, truth: Truth, part: Nodes) -> Outcome:
    """A graph may leave out some of an op's outputs. Their true values stand in for them."""
    if not len(outcome.outputs) == len(part.outputs) < len(truth.answers):
        return outcome
    given = dict(zip(part.outputs, outcome.outputs, strict=True))
    names = dict(enumerate(part.nodes[-1].output))
    outputs = (
        given[names[at]] if names.get(at) in given else rounded(each.value, truth.dtype(at).name)
        for at, each in enumerate(truth.answers)
    )
    return replace(outcome, outputs=tuple(outputs))


def _node_case(part: Nodes, place: int) -> Case:
    """The nodes, and under the names that the ledger has for them, the inputs of the one at that place
    which rounding has not left open.
    """
    node, given = onnx.NodeProto(), dict(part.given)
    values = evaluated(part.nodes[:place], part.opset, given)
    node.CopyFrom(part.nodes[place])
    for at, (name, known_as) in enumerate(zip(node.input, NODE_INPUTS, strict=False)):
        if name and isinstance(value := values[name], np.ndarray):
            node.input[at], given[known_as] = known_as, value
    nodes = [*part.nodes[:place], node, *part.nodes[place + 1 :]]
    case = case_of(nodes, part.opset, given, part.outputs)
    # Its axes are not known, so no condition on an input holds element by element.
    return replace(case, op=replace(case.op, inputs=dict.fromkeys(given, Input(axes=""))))
