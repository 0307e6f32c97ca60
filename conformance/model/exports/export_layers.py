"""Inspects an export layer by layer, and tells each wrong layer in the PyTorch model's terms."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.core.errors import UsageError
from conformance.model.exports.culprits import Culprits
from conformance.model.exports.exporting import Export
from conformance.model.exports.meaning import NodeLocator, meaning
from conformance.model.exports.model_worker import ModelWorker
from conformance.model.exports.script import Change
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.effects import Effects
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.recording.records import Eager, Place
from conformance.model.simulation.simulator import simulated
from reports.format.checks import SOUND, Configuration, Problem, Site
from reports.format.results import Finding


@dataclass(frozen=True)
class ExportLayers:
    """One export that has a graph, with eager's run on the example."""

    worker: ModelWorker
    inspector: Inspector
    backend: Backend
    export: Export
    eager: Eager

    def inspected(
        self, found: Configuration, sites: Sequence[Site], simulates: bool
    ) -> tuple[Configuration, NodeLocator | None]:
        """If it `simulates`, a graph that computes in 16 bits is asked whether they are enough."""
        with self._inspected(found) as (layered, effects):
            if not (effects and layered.inspection):
                return found.lacking(layered.message or "its layers could not be inspected"), None
            verdict = meaning(found, self.eager, self.export.kept, effects)
            inspection = replace(layered.inspection, meaning=verdict)
            if simulates:
                layered = simulated(layered, effects, found.dtype, self.inspector.tell)
            prefix = "model." * (Change.INPUTS in self.export.changes)
            locator = NodeLocator(effects.survey.runner, sites, prefix)
        is_wrong = layered.outcome == "wrong" or verdict.verdict == "differs"
        if verdict.verdict == "unknown":
            layered = layered.lacking("the graph is not shown to mean what PyTorch meant")
        return replace(
            layered,
            outcome="wrong" if is_wrong else found.outcome,
            message=found.message,
            wrong_layers=tuple(map(locator.placed, layered.wrong_layers)),
            noted_layers=tuple(map(locator.placed, layered.noted_layers)),
            inspection=inspection,
        ), locator

    def simulated(self, narrow: Configuration) -> Configuration:
        """`narrow` is the check of the model as cast, and this export is the float32 one."""
        start = Configuration(narrow.backend, narrow.opset, "float32", SOUND)
        with self._inspected(start) as (wide, effects):
            found = simulated(wide, effects, narrow.dtype, self.inspector.tell)
        if not (run := found.simulation):
            return narrow.lacking(f"{narrow.dtype} could not be simulated")
        is_wrong = run.error > run.limit and not narrow.outcome.startswith("does not")
        outcome = "wrong" if is_wrong else narrow.outcome
        return replace(narrow, outcome=outcome, simulation=run, keep_float32=found.keep_float32)

    def mistranslated(
        self,
        found: Configuration,
        locator: NodeLocator,
        sites: Sequence[Site],
        findings: Mapping[str, Finding],
    ) -> Configuration:
        """With the layers that do not mean what PyTorch meant: the calls that are wrong by themselves,
        or else the module at which the two part.
        """
        assert found.inspection and found.inspection.meaning  # noqa: PT018
        exporter, apart = self.backend.source.component, found.inspection.meaning.distance
        taken = {name for each in (*found.wrong_layers, *found.noted_layers) for name in each.nodes}
        layers = []
        for problem in _first_of_each_site(found.problems):
            site = sites[problem.site]
            at_fault = findings[problem.finding].blame if problem.entry is None else exporter
            layer = locator.deviation(
                Place(site.module, site.file, site.line), site.op, problem.text, at_fault
            )
            if taken.isdisjoint(layer.nodes):
                layers.append(replace(layer, entry=problem.entry, finding=problem.finding))
        culprits = Culprits(self.worker, self.backend, self.export.script.model, locator)
        if not (layers := culprits.among(layers, found, sites)):
            run = self.worker.ask("fingerprinting", "recorded_run", self.export.script.model)
            detail = "the graph has this module's input, but not the output that PyTorch gives"
            place = locator.diverging_module(run, found.dtype)
            layers += (
                [
                    locator.deviation(
                        place, "", detail, f"{exporter}, or the model's own code for it"
                    )
                ]
                if place
                else []
            )
        layers = [replace(each, effect=apart, together=len(layers) > 1) for each in layers]
        order = {node.name: at for at, node in enumerate(locator.model.graph.nodes)}
        every = sorted(
            [*found.wrong_layers, *layers],
            key=lambda x: max(map(order.__getitem__, x.nodes), default=0),
        )
        return replace(found, wrong_layers=tuple(every))

    @contextlib.contextmanager
    def _inspected(self, found: Configuration) -> Iterator[tuple[Configuration, Effects | None]]:
        """The measurement has told already of a model that is not valid or does not run."""
        assert self.export.graph
        with contextlib.ExitStack() as stack:
            try:
                graph, feed = (
                    graph_of(self.export.graph.content),
                    self.export.feed(self.eager.inputs),
                )
                model = ModelWithInputs(graph, feed, self.backend.runtime.setup.precision)
                runner = Runner(self.worker.pool, self.backend, model)
                inspected = stack.enter_context(self.inspector.inspected(runner, found))
            except UsageError:
                inspected = found, None
            yield inspected


def _first_of_each_site(problems: Sequence[Problem]) -> list[Problem]:
    wrong = [each for each in problems if each.on == "example" and not each.is_note]
    return list({each.site: each for each in reversed(wrong)}.values())[::-1]
