"""Which calls make a graph mean something else than PyTorch? Each is blamed only on its own evidence."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.backends.records import Target
from conformance.backends.stages import StageError
from conformance.model.exports.call_meaning import CallMeaning, judged
from conformance.model.exports.locating import NodeLocator
from conformance.model.exports.whole_model import WholeModel
from conformance.model.recording.records import CodePlace
from conformance.model.recording.steps import RecordedRun, Step, by_suspicion, first_lacking
from reports.format.checks import Configuration, Site
from reports.format.layers import Deviation
from reports.format.results import Finding

_MOST_EXPORTS = 24


@dataclass(frozen=True)
class Culprits:
    whole: WholeModel
    target: Target
    locator: NodeLocator

    def added_to(
        self, found: Configuration, sites: Sequence[Site], findings: Mapping[str, Finding]
    ) -> Configuration:
        """With the layers that do not mean what PyTorch meant: the calls that are wrong by themselves,
        or else the module at which the two part.
        """
        assert found.inspection and found.inspection.meaning  # noqa: PT018
        layers = self._blamed([*self._accused(found, sites, findings)])
        apart = found.inspection.meaning.distance
        layers = [replace(each, effect=apart, together=len(layers) > 1) for each in layers]
        order = {node.name: at for at, node in enumerate(self.locator.model.graph.nodes)}
        every = [*found.wrong_layers, *layers]
        every.sort(key=lambda each: max(map(order.__getitem__, each.nodes), default=0))
        return replace(found, wrong_layers=tuple(every))

    def _accused(
        self, found: Configuration, sites: Sequence[Site], findings: Mapping[str, Finding]
    ) -> Iterator[tuple[Site, Deviation]]:
        """The catalogue's calls that are wrong on the runtime, and whose nodes are not told of yet."""
        taken = {name for each in (*found.wrong_layers, *found.noted_layers) for name in each.nodes}
        wrong = [each for each in found.problems if each.on == "example" and not each.is_note]
        for index, (problem, *_) in itertools.groupby(wrong, lambda each: each.site):
            exporter = self.target.backend.source.component
            at_fault = findings[problem.finding].blame if problem.entry is None else exporter
            layer = self.locator.of_site(sites[index], problem.text, at_fault)
            if taken.isdisjoint(layer.nodes):
                yield sites[index], replace(layer, entry=problem.entry, finding=problem.finding)

    def _blamed(self, accused: Sequence[tuple[Site, Deviation]]) -> list[Deviation]:
        """An accused call whose export means the right thing is left out, and any other call whose
        export does not is added.
        """
        run: RecordedRun = self.whole.ask("fingerprinting", "recorded_run")
        calls = [_calls_of(site, run) for site, _ in accused]
        told = [step for own in calls for step in own]
        first = first_lacking(run, self.locator.has)
        others = [step for step in by_suspicion(run.steps, first) if step not in told]
        verdicts = self._meanings([*first[:1], *told, *others])

        exporter = self.target.backend.source.component
        kept = [
            self._narrowed(layer, {step: verdicts[step] for step in own if step in verdicts})
            for (_, layer), own in zip(accused, calls, strict=True)
            if {verdicts.get(step, CallMeaning()).verdict for step in own} != {"same"}
        ]
        guilty = [
            self.locator.of_call(step, verdicts[step], exporter)
            for step in others
            if step in verdicts and self._is_guilty(step, verdicts[step])
        ]
        either = f"{exporter}, or the model's own code for it"
        writes = [self._lost_write(step, either) for step in first[:1] if step.writes]
        return kept + guilty or writes or self.locator.diverging_module(run, either)

    def _meanings(self, steps: Sequence[Step]) -> Mapping[Step, CallMeaning]:
        chosen = list(dict.fromkeys(steps))[:_MOST_EXPORTS]
        with contextlib.suppress(StageError):  # An exporter may crash or hang, which shows nothing.
            exporter, opset = self.target.backend.source.exporter, self.target.opset
            found = self.whole.ask("single_calls", "exported", chosen, exporter, opset)
            return {step: judged(each, self.locator.runner) for step, each in found.items()}
        return {}

    def _narrowed(self, layer: Deviation, verdicts: Mapping[Step, CallMeaning]) -> Deviation:
        """To the call's own nodes, where its module or its line has others too."""
        for step, alone in verdicts.items():
            if (own := self.locator.of_call(step, alone, "")).nodes:
                return replace(layer, nodes=own.nodes, kind=own.kind)
        return layer

    def _is_guilty(self, step: Step, alone: CallMeaning) -> bool:
        """An exporter may get a call right in its place that it gets wrong by itself."""
        is_right_here = all(map(self.locator.has, step.given))
        is_wrong_here = all(map(self.locator.has, alone.results))
        return alone.verdict == "differs" and (is_wrong_here or not is_right_here)

    def _lost_write(self, step: Step, at_fault: str) -> Deviation:
        """An exporter may miss that a write changes another tensor too, which no call alone can show."""
        detail = f"the graph has the tensor that {step.name} changes in place, but not that change"
        return self.locator.deviation(step.place, (), step.name, detail, at_fault)


def _calls_of(site: Site, run: RecordedRun) -> list[Step]:
    place = CodePlace(site.module, site.file, site.line)
    return [step for step in run.steps if (step.place, step.op) == (place, site.op)]
