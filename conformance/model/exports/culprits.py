"""Which calls make a graph mean something else than PyTorch? Each is blamed only on its own evidence."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.backends.stages import StageError
from conformance.model.exports.call_meaning import CallMeaning, judged
from conformance.model.exports.meaning import NodeLocator
from conformance.model.exports.model_worker import ModelWorker
from conformance.model.recording.records import Place, TorchModel
from conformance.model.recording.steps import RecordedRun, Step, by_suspicion, first_lacking
from reports.format.checks import Configuration, Site
from reports.format.layers import Deviation

_MOST_EXPORTS = 24


@dataclass(frozen=True)
class Culprits:
    worker: ModelWorker
    backend: Backend
    model: TorchModel
    locator: NodeLocator

    def among(
        self, accused: Sequence[Deviation], found: Configuration, sites: Sequence[Site]
    ) -> list[Deviation]:
        """`accused` are the catalogue's calls that are wrong on the runtime. Those whose export means the
        right thing are left out, and any other call whose export does not is added.
        """
        run: RecordedRun = self.worker.ask("fingerprinting", "recorded_run", self.model)
        ops = {problem.finding: sites[problem.site].op for problem in found.problems}
        calls = [_calls_of(each, ops[each.finding], run) for each in accused]
        told = [step for own in calls for step in own]
        first = first_lacking(run, lambda each: self.locator.has(each, found.dtype))
        others = [step for step in by_suspicion(run.steps, first) if step not in told]
        verdicts = self._meanings([*first[:1], *told, *others], found.opset)

        exporter = self.backend.source.component
        kept = [
            self._narrowed(layer, {s: verdicts[s] for s in own if s in verdicts}, found.dtype)
            for layer, own in zip(accused, calls, strict=True)
            if {verdicts.get(step, CallMeaning()).verdict for step in own} != {"same"}
        ]
        guilty = [
            self.locator.of_call(step, verdicts[step], exporter, found.dtype)
            for step in others
            if step in verdicts and self._is_guilty(step, verdicts[step], found.dtype)
        ]
        return kept + guilty or [_lost_write(step, exporter) for step in first[:1] if step.writes]

    def _meanings(self, steps: Sequence[Step], opset: int | None) -> Mapping[Step, CallMeaning]:
        chosen = list(dict.fromkeys(steps))[:_MOST_EXPORTS]
        with contextlib.suppress(StageError):  # An exporter may crash or hang, which shows nothing.
            exporter = self.backend.source.exporter
            found = self.worker.ask("single_calls", "exported", self.model, chosen, exporter, opset)
            return {step: judged(each, self.locator.runner) for step, each in found.items()}
        return {}

    def _narrowed(
        self, layer: Deviation, verdicts: Mapping[Step, CallMeaning], dtype: str
    ) -> Deviation:
        """To the call's own nodes, where its module or its line has others too."""
        for step, own_meaning in verdicts.items():
            if (own := self.locator.of_call(step, own_meaning, "", dtype)).nodes:
                return replace(layer, nodes=own.nodes, kind=own.kind)
        return layer

    def _is_guilty(self, step: Step, own_meaning: CallMeaning, dtype: str) -> bool:
        """An exporter may get a call right in its place that it gets wrong by itself."""
        is_right_here = all(self.locator.has(each, dtype) for each in step.given)
        is_wrong_here = all(self.locator.has(each, dtype) for each in own_meaning.results)
        return own_meaning.verdict == "differs" and (is_wrong_here or not is_right_here)


def _lost_write(step: Step, exporter: str) -> Deviation:
    """An exporter may miss that a write also changes another tensor, which a call by itself cannot show."""
    detail = f"the graph has the tensor that {step.name} changes in place, but not that change"
    at_fault, place = f"{exporter}, or the model's own code for it", step.place
    return Deviation(
        (), step.name, "meaning", detail, at_fault, place.module, place.file, place.line
    )


def _calls_of(layer: Deviation, op: str, run: RecordedRun) -> list[Step]:
    place = Place(layer.module, layer.file, layer.line)
    return [step for step in run.steps if (step.place, step.op) == (place, op)]
