"""Whether a runtime computes a graph: the verdict on each layer, and on the model as deployed."""

import contextlib
import hashlib
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.layers import causes, deployed, evidence
from conformance.layers.distance import distance
from conformance.layers.effects import Effect, Effects
from conformance.layers.grouping import Layer, layers_between
from conformance.layers.origins import origin_of
from conformance.layers.running import NOT_LOADED, TOO_LARGE, Runner
from conformance.layers.spill import Spill
from conformance.layers.survey import ACTUAL, TRUE, Seen, Survey, surveyed
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.workers.limits import over_limit
from reference.bounds import Array
from reports.format.checks import Configuration
from reports.format.layers import Comparison, Counts, Deviation, Inspection, Row, Status

_MOST_REPROS = 8  # For each configuration: each holds the layer's weights and inputs.
_MOST_EXPLAINED = 32


@dataclass(frozen=True)
class Inspector:
    """It gathers the ledger's `entries` that it met, and the `files` that show each wrong layer."""

    ledger: Ledger
    tell: Callable[[str], None]
    entries: dict[str, Entry] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    @contextlib.contextmanager
    def inspected(
        self, runner: Runner, start: Configuration
    ) -> Iterator[tuple[Configuration, Effects | None]]:
        """`start` with its layers, and while this lasts, what the survey kept. Raises `UsageError` if
        the inputs are none of the model's.
        """
        graph = runner.fed.graph
        start = replace(start, layers=Counts(unjudged=len(graph.nodes)))
        self.tell(f"{start.name}: the model as deployed")
        whole = runner.deployed()
        if whole.fault == NOT_LOADED or whole.fault in OVERRUNS:
            outcome = "does not load" if whole.fault == NOT_LOADED else "not checked"
            yield replace(start, outcome=outcome, message=over_limit(whole)), None
            return
        with tempfile.TemporaryFile() as first, tempfile.TemporaryFile() as second:
            layers = layers_between(graph, runner.fed.exposed(_survivors(runner)))
            effects = Effects(self._survey(runner, layers, Spill(first), start))
            comparison = _compared(whole, effects)
            shown = effects
            if (
                comparison.verdict in ("differs", "unknown")
                and comparison.distance
                and not effects.survey.opaque
            ):
                self.tell(f"{start.name}: looking for the fusion")
                if fused := deployed.fused_apart(
                    runner, layers, _outputs(effects.survey), comparison.distance
                ):
                    again = Effects(self._survey(runner, fused, Spill(second), start))
                    shown = (
                        again
                        if len(again.survey.deviating) > len(effects.survey.deviating)
                        else effects
                    )
            yield self._concluded(runner, start, shown, whole, comparison), effects

    def _survey(
        self, runner: Runner, layers: Sequence[Layer], kept: Spill, start: Configuration
    ) -> Survey:
        return surveyed(runner, layers, kept, lambda text: self.tell(f"{start.name}: {text}"))

    def _concluded(
        self,
        runner: Runner,
        start: Configuration,
        effects: Effects,
        whole: Outcome,
        comparison: Comparison,
    ) -> Configuration:
        survey = effects.survey
        self.tell(f"{start.name}: the effect of each deviation")
        sizes = effects.of_each()
        wrong = [each for each in survey.deviating if each not in sizes or sizes[each].matters]
        if whole.fault and whole.fault != TOO_LARGE:
            wrong += _failing(survey, whole)
        wrong.sort(key=lambda each: each.layer.last)
        noted = [each for each in survey.deviating if each not in wrong]
        told = {
            each: self._deviation(runner, survey, each, sizes.get(each), count, each in wrong)
            for count, each in enumerate([*wrong, *noted])
        }
        inputs = {name: f"{a.dtype}{list(a.shape)}" for name, a in runner.fed.inputs.items()}
        errors = [distance(survey.kept[ACTUAL, name], a) for name, a in effects.exact.items()]
        rows = tuple(_row(survey, each, "wrong" if each in wrong else None) for each in survey.seen)
        found = replace(
            start,
            layers=_counts(survey),
            wrong_layers=tuple(told[each] for each in wrong),
            noted_layers=tuple(told[each] for each in noted),
            inspection=Inspection(
                inputs, rows, runner.backend.selector, max(errors, default=None), comparison
            ),
        )
        if wrong or comparison.verdict == "differs":
            return replace(found, outcome="wrong")
        overruns = [s.failure for s in survey.seen if s.failure and s.failure.fault in OVERRUNS]
        if overruns or not found.layers.judged + (
            found.layers.moved if not found.layers.unjudged else 0
        ):
            return replace(
                found, outcome="not checked", message="".join(map(over_limit, overruns[:1]))
            )
        return found

    def _deviation(
        self,
        runner: Runner,
        survey: Survey,
        seen: Seen,
        effect: Effect | None,
        count: int,
        is_wrong: bool,
    ) -> Deviation:
        fed, layer, runtime = runner.fed, seen.layer, runner.backend.runtime
        named, failure = fed.named(layer), seen.failure
        origins = [origin_of(node) for node in reversed(named)]
        origin = next((each for each in origins if each.module is not None), origins[0])
        found = Deviation(
            nodes=tuple(node.name for node in named),
            kind=fed.kind(layer),
            symptom=str(failure.fault) if failure else seen.judged.symptom,
            detail=f"the runtime fails: {failure.message}" if failure else seen.judged.detail,
            at_fault=runtime.component or runtime.name,
            module=origin.module or "",
            file=origin.file,
            line=origin.line,
        )
        if effect:
            found = replace(
                found, effect=effect.moved, rounding=effect.rounding, together=effect.together
            )
        if count >= _MOST_EXPLAINED:
            return found
        inputs = survey.inputs_of(layer)
        outcome = failure or Outcome(tuple(survey.kept[ACTUAL, name] for name in layer.outputs))
        found = self._explained(found, runner, layer, inputs, outcome)
        if is_wrong and count < _MOST_REPROS:
            content = evidence.archive(runner, layer, inputs)
            name = hashlib.sha256(runner.backend.name.encode() + content).hexdigest()[:8]
            found = replace(found, id=f"layer-{name}")
            self.files[found.id] = content
        return found

    def _explained(
        self,
        found: Deviation,
        runner: Runner,
        layer: Layer,
        inputs: Mapping[str, Array],
        outcome: Outcome,
    ) -> Deviation:
        at_fault = causes.at_fault(runner, layer, inputs)
        entry = causes.entry_for(runner, layer, inputs, outcome, self.ledger)
        is_fusion = not entry and at_fault.endswith(causes.OPTIMISER)
        related = causes.fusions_like(runner, layer, self.ledger) if is_fusion else []
        self.entries.update((each.id, each) for each in filter(None, [entry, *related]))
        ids = tuple(each.id for each in related)
        return replace(found, at_fault=at_fault, entry=entry.id if entry else None, related=ids)


def _survivors(runner: Runner) -> set[str] | None:
    """If it cannot tell, every tensor is exposed, and the deployed model shows what that changes."""
    try:
        return runner.survivors()
    except StageError:
        return None


def _outputs(survey: Survey) -> dict[str, Array]:
    names = (name for name in survey.fed.graph.outputs if (ACTUAL, name) in survey.kept)
    return {name: survey.kept[ACTUAL, name] for name in names}


def _compared(whole: Outcome, effects: Effects) -> Comparison:
    names = effects.survey.fed.graph.outputs
    if whole.fault:
        return Comparison("unknown" if whole.fault == TOO_LARGE else "differs", why=whole.message)
    if len(whole.outputs) != len(names):
        return Comparison("differs", why=f"it gives {len(whole.outputs)} outputs for {len(names)}")
    return deployed.compared(
        dict(zip(names, whole.outputs, strict=True)), _outputs(effects.survey), effects
    )


def _failing(survey: Survey, whole: Outcome) -> list[Seen]:
    """The layers at which the deployed model fails, where the reference has an answer."""
    failed = [each for each in survey.seen if each.failure and each.failure.fault == whole.fault]
    is_clean = not survey.deviating and whole.fault == "exception"
    for each in failed[:1]:
        if is_clean and not all((TRUE, name) in survey.kept for name in each.layer.outputs):
            node = survey.fed.graph.nodes[each.layer.last].name
            raise UsageError(f"the model does not run on these inputs. At {node}: {whole.message}")
    return [
        each for each in failed if all((TRUE, name) in survey.kept for name in each.layer.outputs)
    ]


def _row(survey: Survey, seen: Seen, status: Status | None) -> Row:
    fed, found = survey.fed, seen.judged
    computes = any(fed.computes[at] for at in seen.layer.nodes)
    status = status or (
        "note" if found.symptom else "not judged" if found.why else "pass" if computes else "moved"
    )
    names = tuple(node.name for node in fed.named(seen.layer))
    why = found.why if status == "not judged" else ""
    return Row(names, fed.kind(seen.layer), status, _short(found.share), _short(seen.gathered), why)


def _short(number: float | None) -> float | None:
    return None if number is None else float(f"{min(number, 1e300):.3g}")


def _counts(survey: Survey) -> Counts:
    computes = survey.fed.computes
    checked = {at for each in survey.seen if not each.judged.why for at in each.layer.nodes}
    reached = {at for each in survey.seen for at in each.layer.nodes}
    ends = {each.layer.last for each in survey.seen if each.judged.why}
    judged, moved = (
        sum(computes[at] for at in checked),
        sum(not computes[at] for at in reached - ends),
    )
    return Counts(judged, moved, len(computes) - judged - moved)
