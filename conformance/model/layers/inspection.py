"""Whether a runtime computes a graph: the verdict on each layer, and on the model as deployed."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.core.errors import UsageError
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.core.values import outline
from conformance.frontends.onnx.evaluation import unknown
from conformance.frontends.onnx.protos import type_of
from conformance.frontends.onnx.rules.quantized.groups import TAKING_CODES
from conformance.ledger.entries import Entry
from conformance.ledger.layers import accepting
from conformance.ledger.matching import Ledger
from conformance.model.graph.origins import origin_of, origin_of_layer
from conformance.model.layers import (
    advice,
    causes,
    control,
    coverage,
    deployed,
    evidence,
    known_graphs,
    passes,
)
from conformance.model.layers.citing import Citer
from conformance.model.layers.control import ControlVerdict
from conformance.model.layers.distance import distance
from conformance.model.layers.draws import with_draws_as_inputs
from conformance.model.layers.effects import Effect, Effects
from conformance.model.layers.grouping import Layer
from conformance.model.layers.identity import digest_of, errors_of
from conformance.model.layers.rows import rows_of, whereabouts
from conformance.model.layers.running import NOT_LOADED, TOO_LARGE, Runner
from conformance.model.layers.survey import ACTUAL, TRUE, Survey, SurveyedLayer, survey_of
from conformance.workers.limits import over_limit
from reports.format.checks import NOT_CHECKED, Configuration, Site
from reports.format.layers import Comparison, Deviation, Inspection
from reports.text.wording import counted

_NO_DIGIT_LEFT = 0.5  # A distance that no kernel's rounding gives, whatever the node is.
_MOST_REPROS = 8  # For each configuration: each holds the layer's weights and inputs.
_MOST_EXPLAINED = 32


@dataclass(frozen=True, eq=False)
class Examination:
    """A model on one set of inputs. There is an `account` of its nodes if its layers were judged."""

    configuration: Configuration
    effects: Effects | None = None
    account: coverage.Account | None = None


@dataclass(frozen=True)
class Inspector:
    """It gathers the ledger's `entries` that it met, and the `files` that show each wrong layer. The user
    takes nodes of the `trusted` types on trust.
    """

    ledger: Ledger
    tell: Callable[[str], None]
    seed: int = 0
    trusted: Collection[str] = ()
    entries: dict[str, Entry] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    def concluded(self, found: Configuration, sites: Sequence[Site] = ()) -> Configuration:
        """The last word on it, after the user's ledger has accepted what it does."""
        return accepting(found, self.ledger.layers, sites).concluded()

    def inspected(
        self, runner: Runner, start: Configuration
    ) -> tuple[Configuration, Effects | None]:
        """`start` with its layers and its gaps, and what the survey kept."""
        found = self.examined(runner, start)
        return found.configuration, found.effects

    def examined(self, runner: Runner, start: Configuration) -> Examination:
        """Raises `UsageError` if the user's inputs are none of the model's."""

        def tell(step: str) -> None:
            self.tell(f"{start.name}: {step}")

        start = replace(start, layers=coverage.before_any_run(runner.model))
        if foreign := runner.foreign_values():
            why = f"{foreign[0]} is no tensor of ordinary numbers, which is all that it is handed"
            return Examination(replace(start, outcome=NOT_CHECKED, message=why))
        tell("the model as deployed")
        graph = runner.model.graph
        whole = runner.deployed()
        if not whole.fault or whole.fault == TOO_LARGE:
            given, runner = runner, with_draws_as_inputs(runner, self.seed)
            whole = whole if runner is given else runner.deployed()
        if whole.fault == NOT_LOADED:
            why = advice.on_failure(runner.model, whole.message)
            if runner.backend.runtime.rewrites and not runner.deployed(optimised=False).fault:
                why = f"Its graph optimiser is at fault: without that, the model runs.\n{why}"
            cited = known_graphs.of_whole(
                Citer(runner.model, self.ledger, self.entries), runner, whole
            )
            return Examination(
                replace(start, outcome="does not load", message=why, citations=cited)
            )
        if whole.fault in OVERRUNS:
            return Examination(replace(start, outcome=NOT_CHECKED, message=over_limit(whole)))
        rolled, (runner, layers) = runner, passes.unrolled(runner)
        effects, comparison, controls = passes.beside_the_whole(
            survey_of(runner, layers, tell), whole
        )
        if any(each.symptom for each in controls):
            tell("looking inside the control nodes")
            enclosed = survey_of(runner.enclosing(), layers, tell)
            if len(enclosed.deviating) > len(effects.survey.deviating):
                effects, comparison, controls = passes.beside_the_whole(enclosed, whole)
        shown, parting = effects, None
        if comparison.verdict in ("differs", "unknown") and comparison.distance:
            tell("looking for the fusion")
            if fused := deployed.fused_apart(layers, effects):
                again = Effects(survey_of(runner, fused, tell))
                if len(again.survey.deviating) > len(effects.survey.deviating):
                    is_all = deployed.as_deployed(whole, shown := again).agrees
                    comparison = Comparison("differs", comparison.distance, is_explained=is_all)
                    controls = control.unless_explained(controls, again.survey)
                else:
                    parting = {at for layer in set(fused) - set(layers) for at in layer.nodes}
                    comparison = _parted_at(parting, runner, comparison)
        comparison = control.with_doubts(comparison, controls)
        account = coverage.Account(shown.survey, controls)
        account = account if whole.fault else passes.with_other_branches(account, rolled, tell)
        found = self._concluded(start, shown, whole, comparison, account)
        if not found.inspection:
            return Examination(found, effects)
        inspection = replace(found.inspection, model=digest_of(graph))
        if inspection.differs_as_deployed and not (whole.fault and found.wrong_layers):
            cited = known_graphs.of_whole(
                self._citer(effects.survey), rolled, whole, effects, parting
            )
            found = replace(found, citations=cited)
        return Examination(replace(found, inspection=inspection), effects, account)

    def _citer(self, survey: Survey) -> Citer:
        return Citer(survey.model, self.ledger, self.entries, survey.kept)

    def _concluded(
        self,
        start: Configuration,
        effects: Effects,
        whole: Outcome,
        comparison: Comparison,
        account: coverage.Account,
    ) -> Configuration:
        survey, controls = effects.survey, account.controls
        if refused := _refused(survey, whole):
            why = refused.verdict.why
            node = advice.refusing_node(survey.model, refused.layer.nodes, why)
            refusal = f"At {node.name} ({node.op_type}), {why}. The runtime says: {whole.message}"
            if unknown(node, survey.model.graph.opset):
                refusal = f"At {node.name}: {whole.message}"
            elif type_of(node) in TAKING_CODES and not advice.open_sizes(survey.model):
                raise UsageError(f"is not valid. {refusal}")  # No values could mend that.
            if not survey.model.is_generated:
                raise UsageError(f"the model does not run on these inputs. {refusal}")
            why = advice.on_generated_inputs(survey.model)
            return replace(start, outcome=NOT_CHECKED, message=f"{why}. {refusal}")
        self.tell(f"{start.name}: the effect of each deviation")
        sizes = effects.of_each()
        wrong = [each for each in survey.deviating if each not in sizes or sizes[each].matters]
        wrong += [each for each in _failing(survey, whole) if _has_answer(survey, each)]
        wrong.sort(key=lambda each: each.layer.last)
        wrong_layers, noted_layers = self._deviations(survey, wrong, sizes)
        wrong_layers += [self._of_control(each) for each in controls if each.symptom]
        inspection = Inspection(
            {name: f"{outline(a):.80}" for name, a in survey.model.inputs.items()},
            rows_of(account, set(wrong)),
            survey.runner.backend.selector,
            _error(survey),
            comparison,
            coverage=account.coverage(self.trusted),
        )
        return replace(
            start,
            outcome="wrong" if wrong_layers or comparison.verdict == "differs" else start.outcome,
            layers=account.counts(),
            wrong_layers=tuple(each for _, each in sorted(wrong_layers, key=lambda pair: pair[0])),
            noted_layers=tuple(noted_layers),
            inspection=inspection,
        ).lacking(*_gaps(survey, comparison, controls, bool(wrong)))

    def _deviations(
        self, survey: Survey, wrong: Sequence[SurveyedLayer], sizes: Mapping[SurveyedLayer, Effect]
    ) -> tuple[list[tuple[int, Deviation]], list[Deviation]]:
        """The wrong layers, each after its place, and the noted ones. The first iteration stands for all."""
        every = survey.by_node(dict.fromkeys((*wrong, *survey.deviating)))
        wrong_count, found, citer = len(survey.by_node(wrong)), [], self._citer(survey)
        for count, (first, *later) in enumerate(every):
            effect, is_wrong = sizes.get(first), count < wrong_count
            if count < _MOST_EXPLAINED:
                told = self._explained(survey, first, effect, is_wrong, citer)
            else:
                told = _deviation(survey, first, effect)
            if is_wrong and count < _MOST_REPROS:
                told = replace(told, id=self._of_layer(survey, first.layer))
            more = f", and in {counted(len(later), 'other iteration')}" * bool(later)
            error, largest = errors_of(survey, [first, *later])
            told = replace(told, inside=told.inside + more, error=error, largest=largest)
            found.append((first.layer.last, told))
        return found[:wrong_count], [each for _, each in found[wrong_count:]]

    def _of_control(self, found: ControlVerdict) -> tuple[int, Deviation]:
        """After its place."""
        assert found.effects
        passage, survey = found.passage, found.effects.survey
        node, runtime, origin = passage.node, survey.runner.backend.runtime, origin_of(passage.node)
        is_cured = runtime.rewrites and control.is_right_unoptimised(passage, found.effects)
        has_evidence = all(survey.model.can_pass(name, False) for name in passage.names.values())
        content = evidence.of_control(passage, found.effects) if has_evidence else b""
        return passage.span.stop, Deviation(
            (node.name,),
            node.op_type,
            found.symptom,
            found.detail,
            (runtime.component or runtime.name) + causes.OPTIMISER * is_cured,
            origin.module or "",
            origin.file,
            origin.line,
            id=self._stored(survey, content) if content else "",
            inside=whereabouts(node, passage.place.inside),
        )

    def _explained(
        self,
        survey: Survey,
        each: SurveyedLayer,
        effect: Effect | None,
        is_wrong: bool,
        citer: Citer,
    ) -> Deviation:
        """With its cause, which takes more runs."""
        runner, layer, inputs = survey.runner, each.layer, survey.inputs_of(each.layer)
        outcome = each.failure or Outcome(tuple(survey.kept[ACTUAL, n] for n in layer.outputs))
        if is_wrong and not each.failure and (culprit := causes.culprit(runner, layer, inputs)):
            (run, verdict), gathered = culprit, each.gathered
            layer, inputs, outcome = run.layer, dict(run.inputs), run.outcome
            each = SurveyedLayer(layer, verdict, gathered, None)
        found, at_fault = _deviation(survey, each, effect), causes.at_fault(runner, layer, inputs)
        entry = causes.entry_for(runner, layer, inputs, outcome, self.ledger)
        fault = (found.symptom, outcome.message)
        if not entry and (cited := known_graphs.of_layer(citer, runner, layer, inputs, fault)):
            return replace(found, at_fault=at_fault, entry=cited.entry, rewrite=cited.rewrite)
        is_fusion = not entry and at_fault.endswith(causes.OPTIMISER)
        related = causes.fusions_like(runner, layer, self.ledger) if is_fusion else []
        self.entries.update((each.id, each) for each in filter(None, [entry, *related]))
        ids = tuple(each.id for each in related)
        return replace(found, at_fault=at_fault, entry=entry.id if entry else None, related=ids)

    def _of_layer(self, survey: Survey, layer: Layer) -> str:
        """The id of the layer's evidence. It has none unless it takes and gives ordinary tensors."""
        if not all(survey.model.can_pass(name, False) for name in (*layer.inputs, *layer.outputs)):
            return ""
        return self._stored(
            survey, evidence.of_layer(survey.runner, layer, survey.inputs_of(layer))
        )

    def _stored(self, survey: Survey, content: bytes) -> str:
        digest = hashlib.sha256(survey.runner.backend.name.encode() + content).hexdigest()
        self.files[name := f"layer-{digest[:8]}"] = content
        return name


def _deviation(survey: Survey, surveyed: SurveyedLayer, effect: Effect | None) -> Deviation:
    named, runtime = surveyed.layer.named(survey.model), survey.runner.backend.runtime
    origin, failure = origin_of_layer(named), surveyed.failure
    found = Deviation(
        nodes=tuple(dict.fromkeys(node.name for node in named)),
        kind=surveyed.layer.kind(survey.model),
        symptom=str(failure.fault) if failure else surveyed.verdict.symptom,
        detail=f"the runtime fails: {failure.message}" if failure else surveyed.verdict.detail,
        at_fault=runtime.component or runtime.name,
        module=origin.module or "",
        file=origin.file,
        line=origin.line,
        inside=whereabouts(named[-1], survey.model.graph.place(surveyed.layer.last).inside),
    )
    if not effect:
        return found
    return replace(found, effect=effect.moved, rounding=effect.rounding, together=effect.together)


def _parted_at(hidden: Collection[int], runner: Runner, found: Comparison) -> Comparison:
    """A node without a reference leaves the verdict open only if the two part at that very node."""
    graph = runner.model.graph
    nodes = [graph.nodes[at] for at in sorted(hidden)]
    names = [node.name for node in nodes if unknown(node, graph.opset)]
    if not names or (found.distance or 0) >= _NO_DIGIT_LEFT:
        return found
    return Comparison("unknown", found.distance, f"they part at {names[0]}, which is not judged")


def _failing(survey: Survey, whole: Outcome) -> list[SurveyedLayer]:
    """The layers at which the deployed model fails."""
    return [each for each in survey.layers if each.failure and each.failure.fault == whole.fault]


def _has_answer(survey: Survey, surveyed: SurveyedLayer) -> bool:
    return all((TRUE, name) in survey.kept for name in surveyed.layer.outputs)


def _refused(survey: Survey, whole: Outcome) -> SurveyedLayer | None:
    """Where the runtime and the reference both fail, the inputs are at fault."""
    graph = survey.model.graph
    for each in _failing(survey, whole)[:1]:
        node = graph.nodes[each.layer.last]
        is_excused = whole.fault == "exception" or not unknown(node, graph.opset)
        if is_excused and not (survey.deviating or _has_answer(survey, each)):
            return each
    return None


def _error(survey: Survey) -> float | None:
    """The exact graph is not known where the runtime's own values stand in for a part of it."""
    names = [name for name in survey.model.graph.outputs if name in survey.model.graph.writers]
    if any(name not in survey.watched or survey.rests_on_the_runtime(name) for name in names):
        return None
    return max((distance(survey.outputs[name], survey.exact[name]) for name in names), default=None)


def _gaps(
    survey: Survey, comparison: Comparison, controls: Sequence[ControlVerdict], is_wrong: bool
) -> Iterator[str]:
    overruns = [s.failure for s in survey.layers if s.failure and s.failure.fault in OVERRUNS]
    yield from map(over_limit, overruns[:1])
    layers = (each.verdict for runs in survey.by_node(survey.layers) for each in runs)
    if all(each.why for each in layers) and all(each.why for each in controls):
        yield coverage.NO_NODE
    yield from coverage.empty_outputs(survey, is_wrong)
    if comparison.verdict == "unknown":
        yield "the deployed model is not shown to agree with the inspected one"
