"""Which calls make a graph mean something else than PyTorch? Each is blamed only on its own evidence."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.backends.stages import StageError
from conformance.model.exports.alone import Alone, judged
from conformance.model.exports.meaning import Places
from conformance.model.exports.records import Model, Place
from conformance.model.exports.room import Room
from conformance.model.exports.steps import Course, Step, by_suspicion, first_lacking
from reports.format.checks import Configuration, Site
from reports.format.layers import Deviation

_MOST_EXPORTS = 24


@dataclass(frozen=True)
class Culprits:
    room: Room
    backend: Backend
    model: Model
    places: Places

    def among(
        self, accused: Sequence[Deviation], found: Configuration, sites: Sequence[Site]
    ) -> list[Deviation]:
        """`accused` are the catalogue's calls that are wrong on the runtime. Those whose export means the
        right thing are left out, and any other call whose export does not is added.
        """
        course: Course = self.room.ask("passages", "passages", self.model)
        ops = {problem.finding: sites[problem.site].op for problem in found.problems}
        calls = [_calls_of(each, ops[each.finding], course) for each in accused]
        told = [step for own in calls for step in own]
        first = first_lacking(course, lambda mark: self.places.has(mark, found.dtype))
        others = [step for step in by_suspicion(course.steps, first) if step not in told]
        verdicts = self._alone([*first[:1], *told, *others], found.opset)

        exporter = self.backend.source.component
        kept = [
            self._narrowed(layer, {s: verdicts[s] for s in own if s in verdicts}, found.dtype)
            for layer, own in zip(accused, calls, strict=True)
            if {verdicts.get(step, Alone()).verdict for step in own} != {"same"}
        ]
        guilty = [
            self.places.of_call(step, verdicts[step], exporter, found.dtype)
            for step in others
            if step in verdicts and self._is_guilty(step, verdicts[step], found.dtype)
        ]
        return kept + guilty or [_lost_write(step, exporter) for step in first[:1] if step.writes]

    def _alone(self, steps: Sequence[Step], opset: int | None) -> Mapping[Step, Alone]:
        chosen = list(dict.fromkeys(steps))[:_MOST_EXPORTS]
        with contextlib.suppress(StageError):  # An exporter may crash or hang, which shows nothing.
            exporter = self.backend.source.exporter
            found = self.room.ask("single_calls", "exported", self.model, chosen, exporter, opset)
            return {step: judged(each, self.places.runner) for step, each in found.items()}
        return {}

    def _narrowed(self, layer: Deviation, verdicts: Mapping[Step, Alone], dtype: str) -> Deviation:
        """To the call's own nodes, where its module or its line has others too."""
        for step, alone in verdicts.items():
            if (own := self.places.of_call(step, alone, "", dtype)).nodes:
                return replace(layer, nodes=own.nodes, kind=own.kind)
        return layer

    def _is_guilty(self, step: Step, alone: Alone, dtype: str) -> bool:
        """An exporter may get a call right in its place that it gets wrong by itself."""
        is_right_here = all(self.places.has(mark, dtype) for mark in step.given)
        is_wrong_here = all(self.places.has(mark, dtype) for mark in alone.results)
        return alone.verdict == "differs" and (is_wrong_here or not is_right_here)


def _lost_write(step: Step, exporter: str) -> Deviation:
    """An exporter may miss that a write also changes another tensor, which a call by itself cannot show."""
    detail = f"the graph has the tensor that {step.name} changes in place, but not that change"
    at_fault, place = f"{exporter}, or the model's own code for it", step.place
    return Deviation(
        (), step.name, "meaning", detail, at_fault, place.module, place.file, place.line
    )


def _calls_of(layer: Deviation, op: str, course: Course) -> list[Step]:
    place = Place(layer.module, layer.file, layer.line)
    return [step for step in course.steps if (step.place, step.op) == (place, op)]
