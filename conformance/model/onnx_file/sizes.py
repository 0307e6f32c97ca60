"""Tries a model at further sizes of its dynamic axes.

A size is first run as a whole. Only where that leaves a doubt is it judged layer by layer,
which costs far more.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.core.errors import UsageError
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.core.values import as_array
from conformance.frontends.onnx.protos import type_of
from conformance.model.graph import plain
from conformance.model.graph.graph import Graph, axes_of, fits, without_shapes
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs.generating import Drawing
from conformance.model.inputs.other_sizes import Sizes
from conformance.model.inputs.trial import Failure, Harm, InputTrial, tried
from conformance.model.layers import advice
from conformance.model.layers.distance import channel_sizes, gaps, multiples, numbers
from conformance.model.layers.inspection import Examination, Inspector
from conformance.model.layers.running import NOT_LOADED, Runner
from conformance.model.onnx_file.combining import Attempt
from conformance.model.onnx_file.fixed_axes import Refusal, fixed_axes
from conformance.workers.limits import over_limit
from reference.numerics import Array
from reports.format.checks import SOUND, Configuration
from reports.format.layers import FixedAxis

_MOST_RUNS, _MOST_REFUSALS = 6, 48
_AS_CLOSE = 4  # Times the distance from the exact graph at the first size.
_LEAST_IN_A_CHANNEL = 16  # The largest of fewer values may be small by chance.
_MOST_DETAIL = 200


@dataclass
class SizeSearch:
    """`first` is the check at the first sizes. If it is `thorough`, each size is judged layer by layer."""

    drawing: Drawing
    runner: Runner
    inspector: Inspector
    start: Configuration
    first: Examination
    thorough: bool
    attempts: list[Attempt] = field(default_factory=list)
    _refusals: list[Refusal] = field(default_factory=list)
    _taken: list[Sizes] = field(default_factory=list)

    def run(self) -> list[FixedAxis]:
        """Fills `attempts`, and gives the axes that take no other size."""
        axes = self.drawing.axes
        for ladder in axes.ladders():
            self._climb(ladder)
        for group in axes.groups():
            self._climb(axes.ladder([label for label in group if label in self._stuck]))
        for ladder in axes.ladders(held=self._stuck) if self._stuck else ():
            self._climb(ladder)
        return fixed_axes(axes, self._stuck, self._refusals)

    @property
    def _stuck(self) -> list[str]:
        varied = {label for each in self._taken for label, size in each.items() if size > 1}
        return [label for label in self.drawing.axes.first if label not in varied]

    def _climb(self, ladder: Sequence[Sizes]) -> None:
        for sizes in ladder:
            is_spent = len(self._taken) >= _MOST_RUNS or len(self._refusals) >= _MOST_REFUSALS
            if is_spent or sizes in self._taken:
                return
            if all(each.sizes != sizes for each in self._refusals):
                self._try(sizes)
            if sizes in self._taken:
                return

    def _try(self, sizes: Sizes) -> None:
        try:
            drawn = self.drawing.at(sizes)
        except UsageError:  # It would not fit in memory.
            return
        model = replace(self.runner.model, inputs={n: as_array(v) for n, v in drawn.items()})
        model = replace(model, label=advice.label_of(model))
        self.inspector.tell(f"{self.start.name}: at {model.label}")
        trial = tried(self.drawing.graph, drawn, until_failure=True)
        found = self._judged(sizes, Runner(self.runner.pool, self.runner.backend, model), trial)
        if isinstance(found, Refusal):
            self._refusals.append(found)
            found = Attempt(model, "not taken", found.why)
        else:
            self._taken.append(sizes)
        self.attempts.append(found)

    def _judged(self, sizes: Sizes, runner: Runner, trial: InputTrial) -> Attempt | Refusal:
        model, at_first = runner.model, self.drawing.trial.harms
        if trial.failure:
            return self._refusal(sizes, runner, trial.failure)
        if trial.harms[Harm.VOID] > at_first[Harm.VOID]:
            return Refusal(sizes, f"at {model.label}, some nodes have no values")
        whole = runner.deployed()
        if whole.fault in OVERRUNS:
            return Attempt(model, "not checked", over_limit(whole), is_gap=True)
        is_smaller = any(size < self.drawing.axes.first[label] for label, size in sizes.items())
        # A kernel may have a least size.
        if whole.fault in ("exception", NOT_LOADED) and is_smaller:
            return Refusal(sizes, f"at {model.label}, {whole.message:.{_MOST_DETAIL}}")
        if whole.fault == NOT_LOADED:
            return Attempt(model, "not checked", f"it does not load: {whole.message}", is_gap=True)
        if self._limit is not None and self._distance(whole, trial.outputs) <= self._limit:
            return Attempt(model, "agrees")
        found = self.inspector.examined(runner, self.start)
        if not found.configuration.inspection:
            return Refusal(sizes, f"at {model.label}, {whole.message:.{_MOST_DETAIL}}")
        return self._of_declarations(runner, found) or Attempt.of(model, found)

    def _refusal(self, sizes: Sizes, runner: Runner, failure: Failure) -> Refusal:
        graph, model = self.drawing.graph, runner.model
        node = graph.nodes[failure.at]
        why = next((why for each, why in plain.objections(graph, model.inputs) if each is node), "")
        is_confirmed = type_of(node) == "Reshape" and bool(runner.deployed().fault)
        told = f"at {model.label}, {node.name} ({node.op_type}) fails: {why:.{_MOST_DETAIL}}"
        return Refusal(sizes, told.removesuffix(": "), type_of(node), is_confirmed)

    def _distance(self, whole: Outcome, exact: Mapping[str, Array]) -> float:
        """From the exact graph, as far as that is known. It is infinite for a fault, or another type."""
        names, effects = self.runner.model.graph.outputs, self.first.effects
        if whole.fault or len(whole.outputs) != len(names) or not effects:
            return np.inf
        actual, before = dict(zip(names, whole.outputs, strict=True)), effects.survey.outputs
        if any(actual[name].dtype != each.dtype for name, each in before.items()):
            return np.inf
        return max(_apart(actual[name], exact[name]) if name in exact else 1 for name in names)

    @cached_property
    def _limit(self) -> float | None:
        """None where the first size sets no example: others may then run other nodes, or hide a fault."""
        found, effects = self.first.configuration.concluded(), self.first.effects
        is_plain = found.outcome == SOUND and not (found.layers.unjudged or self.thorough)
        if not (is_plain and effects and effects.survey.outputs.keys() <= effects.exact.keys()):
            return None
        survey = effects.survey
        if survey.choices:  # Codes that round the other way part the two for good.
            return None
        apart = (_apart(array, survey.exact[name]) for name, array in survey.outputs.items())
        limit = _AS_CLOSE * max(survey.half_the_digits**2, *apart)
        return min(limit, survey.half_the_digits)

    def _of_declarations(self, runner: Runner, found: Examination) -> Attempt | None:
        """A runtime may rely on the shapes that a file declares. If those are wrong, so is the file."""
        model = runner.model
        if found.configuration.outcome != "wrong" or not (why := _misdeclared(model)):
            return None
        bare = replace(runner, model=replace(model, graph=_undeclared(model.graph)))
        again = self.inspector.examined(bare, self.start)
        if again.configuration.outcome == "wrong":
            return Attempt.of(model, again)
        return Attempt(model, "wrong", f"{why}, and the runtime relies on that")


def _apart(actual: Array, true: Array) -> float:
    """The largest difference, as a share of its element's channel. What is exact says nothing of that."""
    actual, true = numbers(actual), numbers(true)
    if actual.shape != true.shape:
        return np.inf
    apart = gaps(actual, true)
    if not apart.any() or not np.isfinite(apart).all():
        return float(apart.max(initial=0))
    sizes = channel_sizes(np.where((apart > 0) | (true > 0), true, 0), _LEAST_IN_A_CHANNEL)
    return float(multiples(apart, sizes).max())


def _misdeclared(model: ModelWithInputs) -> str:
    graph = model.graph
    declared = graph.known | {each.name: each for each in graph.proto.graph.output}
    for _, outputs in plain.walk(graph, model.inputs):
        for name in outputs.keys() & declared.keys():
            if not fits(axes := axes_of(declared[name]), shape := outputs[name].shape):
                return f"the file declares the shape of {name} as {axes}, where it is {[*shape]}"
    return ""


def _undeclared(graph: Graph) -> Graph:
    outputs = map(without_shapes, graph.proto.graph.output)
    weights = {name: graph.lent(name) for name in graph.weights}
    return graph.alike(graph.nodes, graph.inputs.values(), outputs, weights)
