"""Holds what a control node gives, when the runtime runs it whole, to what its steps gave one by one.

Each step is a layer, which is judged by itself. So what is left here is a fault in the control flow, or
one that shows only inside a body.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import onnx

from conformance.core.outcome import OVERRUNS, Outcome
from conformance.core.values import is_same, outline
from conformance.frontends.onnx.protos import read_by
from conformance.model.graph import plain
from conformance.model.graph.graph import Weight, declared, is_tensor, without_shapes
from conformance.model.graph.places import Address, Passage
from conformance.model.layers import deployed
from conformance.model.layers.distance import gaps, numbers
from conformance.model.layers.draws import random_nodes
from conformance.model.layers.effects import Effects
from conformance.model.layers.grouping import Layer
from conformance.model.layers.running import NOT_LOADED, TOO_LARGE, Runner
from conformance.model.layers.survey import ACTUAL, Survey
from reference.numerics import Array
from reports.format.layers import Comparison


@dataclass(frozen=True, eq=False)
class ControlVerdict:
    """Unless it is empty, `why` says why there is none. With a `symptom`, `effects` tells how far rounding
    moves what the steps gave.
    """

    passage: Passage
    symptom: str = ""
    detail: str = ""
    why: str = ""
    effects: Effects | None = None

    def covers(self, address: Address) -> bool:
        """Whether it is of the node there, or of one around it."""
        own = self.passage.place.address
        return address[: len(own)] == own


def verdicts(survey: Survey, is_deployed_right: bool) -> list[ControlVerdict]:
    """Of each control node that lies in no other, or of those inside it that are the cause."""
    graph = survey.model.graph
    outermost = _directly_in(graph.unrolling.passages, 0)
    return [
        found
        for each in outermost
        for found in _innermost(
            survey,
            _verdict(survey, each, is_deployed_right and set(each.outputs) <= {*graph.outputs}),
        )
    ]


def _directly_in(passages: Sequence[Passage], depth: int) -> list[Passage]:
    return [each for each in passages if len(each.place.inside) == depth]


def _innermost(survey: Survey, found: ControlVerdict) -> Iterator[ControlVerdict]:
    """One wrong run of a node is enough."""
    passages, outer = survey.model.graph.unrolling.passages, found.passage
    wrong: dict[Address, ControlVerdict] = {}
    for each in _directly_in(passages, len(outer.place.inside) + 1) if found.symptom else ():
        is_next = outer.holds(each) and each.place.address not in wrong
        if is_next and (inner := _verdict(survey, each)).symptom:
            wrong[each.place.address] = inner
    for inner in wrong.values():
        yield from _innermost(survey, inner)
    yield ControlVerdict(outer) if wrong else found


def _verdict(survey: Survey, passage: Passage, is_shown_right: bool = False) -> ControlVerdict:
    """It `is_shown_right` if the deployed model has given its outputs already."""
    graph = survey.model.graph
    if not all(_has(survey, name) for name in passage.names.values()):
        return ControlVerdict(passage, why="the runtime does not give what its steps take and give")
    family = [passage, *filter(passage.holds, graph.unrolling.passages)]
    decisions = {name: value for each in family for name, value in each.decisions.items()}
    for name in decisions.keys() & survey.watched.keys():
        if not is_same(survey.kept[ACTUAL, name], decisions[name]):
            node = graph.nodes[graph.writers[name]].name
            return ControlVerdict(passage, why=f"its steps were not those that {node} then chose")
    if is_shown_right:
        return ControlVerdict(passage)
    names = [*passage.outputs, *decisions.keys() & survey.watched.keys()]
    effects = Effects(replace(survey, watched=dict.fromkeys(names)))
    found = _compared(passage, _outcome(survey, passage), effects)
    if found.symptom and (why := next(_excuses(family, effects), "")):
        return ControlVerdict(passage, why=f"it gives something else than its steps, and {why}")
    return found


def _compared(passage: Passage, outcome: Outcome, effects: Effects) -> ControlVerdict:
    if outcome.fault in (NOT_LOADED, TOO_LARGE, *OVERRUNS):
        why = f"the runtime does not run it by itself: {outcome.message}"
        return ControlVerdict(passage, why=why)
    if outcome.fault:
        return ControlVerdict(
            passage, outcome.fault, f"the runtime fails: {outcome.message}", "", effects
        )
    theirs = dict(zip(passage.outputs, outcome.outputs, strict=True))
    ours = {name: effects.survey.kept[ACTUAL, name] for name in theirs}
    found = deployed.set_against(theirs, ours, effects)
    if found.verdict == "differs":
        return ControlVerdict(passage, *_difference(theirs, ours, effects), effects=effects)
    if found.verdict == "unknown":
        return ControlVerdict(
            passage, why=f"it gives something else than its steps, and {found.why}"
        )
    return ControlVerdict(passage)


def _excuses(family: Sequence[Passage], effects: Effects) -> Iterator[str]:
    """Why an honest runtime may give something else."""
    survey, outer = effects.survey, family[0]
    yield from (each.doubt for each in family if each.doubt)
    if random_nodes([outer.node]):
        yield "it draws random numbers"
    if any(each.failure and each.layer.last in outer.span for each in survey.layers):
        yield "the runtime fails in one of them"
    for name in (name for each in family for name in each.decisions if name in survey.watched):
        if (spread := effects.spread.of(name)) is None or spread.any():
            yield "rounding changes which steps it takes"


def _difference(
    theirs: Mapping[str, Array], ours: Mapping[str, Array], effects: Effects
) -> tuple[str, str]:
    """The symptom and its detail."""
    start = "run whole, it differs from its own steps"
    for at, name in enumerate(theirs):
        if (got := outline(theirs[name])) != (expected := outline(ours[name])):
            return "shape", f"{start}: output {at} is {got:.200} instead of {expected:.200}"
    for at, name in enumerate(theirs):
        if deployed.set_against({name: theirs[name]}, ours, effects).verdict == "differs":
            actual, true = numbers(theirs[name]), numbers(ours[name])
            worst = np.unravel_index(np.argmax(gaps(actual, true)), true.shape)
            got, expected = (
                f"{x:.9g}" if isinstance(x, float) else x for x in (actual[worst], true[worst])
            )
            return (
                "value",
                f"{start}: in output {at} at {[*map(int, worst)]}, got {got}, expected {expected}",
            )
    return "value", start


def with_doubts(comparison: Comparison, found: Sequence[ControlVerdict]) -> Comparison:
    """The deployed model need not agree with steps that it is not shown to take."""
    names = [each.passage.node.name for each in found if each.why]
    if comparison.verdict != "differs" or not names or any(each.symptom for each in found):
        return comparison
    return Comparison("unknown", comparison.distance, comparison.why or f"{names[0]} is not judged")


def unless_explained(found: Sequence[ControlVerdict], fused: Survey) -> list[ControlVerdict]:
    """A control node is not to blame for a fusion that is shown inside its body."""
    places = [each.layer.last for each in fused.deviating]
    return [
        ControlVerdict(each.passage)
        if each.symptom and any(at in each.passage.span for at in places)
        else each
        for each in found
    ]


def is_right_unoptimised(passage: Passage, effects: Effects) -> bool:
    found = _compared(passage, _outcome(effects.survey, passage, optimised=False), effects)
    return not (found.symptom or found.why)


def _outcome(survey: Survey, passage: Passage, optimised: bool = True) -> Outcome:
    runner, layer = alone(survey, passage)
    return runner.part([layer], runner.model.inputs, optimised)


def alone(survey: Survey, passage: Passage) -> tuple[Runner, Layer]:
    """The control node as the one layer of a model, with the inputs that its steps had."""
    model, node = survey.model, passage.node
    inputs, weights = dict[str, Array](), dict[str, Weight]()
    for name in read_by(node):
        if (ours := passage.names[name]) in model.graph.weights:
            weights[name] = model.graph.lent(ours)
        elif model.is_constant(ours) and not (value := _value(survey, ours)).dtype.hasobject:
            weights[name] = Weight.holding(value)
        else:
            inputs[name] = _value(survey, ours)

    def typed(name: str, array: Array) -> onnx.ValueInfoProto:
        known = model.types.get(passage.names[name])
        if not known or is_tensor(known):
            return declared(name, array)
        return without_shapes(onnx.helper.make_value_info(name, known.type))

    outputs = [name for name in node.output if name]
    graph = model.graph.alike(
        [node],
        [typed(name, array) for name, array in inputs.items()],
        [without_shapes(typed(n, survey.kept[ACTUAL, passage.names[n]])) for n in outputs],
        weights,
    )
    runner = replace(survey.runner, model=replace(model, graph=graph, inputs=inputs))
    return runner, Layer((0,), tuple(inputs), tuple(weights), tuple(outputs))


def _has(survey: Survey, name: str) -> bool:
    graph = survey.model.graph
    is_inner = name in graph.unrolling.borders
    return (ACTUAL, name) in survey.kept or not is_inner


def _value(survey: Survey, name: str) -> Array:
    graph = survey.model.graph
    if name in survey.model.inputs:
        return survey.model.inputs[name]
    if name in graph.unrolling.borders:
        return survey.kept[ACTUAL, name]
    return plain.moved(graph.nodes[graph.writers[name]], graph.opset, {})[name]  # A Constant.
