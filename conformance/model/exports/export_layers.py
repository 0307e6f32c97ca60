"""Inspects an export layer by layer, and tells each wrong layer in the PyTorch model's terms."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.core.errors import UsageError
from conformance.model.exports.exporting import Export
from conformance.model.exports.locating import NodeLocator
from conformance.model.exports.meaning import meaning
from conformance.model.exports.script import ExportChange
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.effects import Effects
from conformance.model.layers.inspection import Inspector
from conformance.model.layers.running import Runner
from conformance.model.recording.records import EagerRuns
from conformance.model.simulation.simulator import simulated
from conformance.workers.pool import Pool
from reports.format.checks import SOUND, Configuration, Site


@dataclass(frozen=True)
class ExportLayers:
    inspector: Inspector
    pool: Pool
    backend: Backend
    export: Export
    eager: EagerRuns | None  # On the example.

    def inspected(
        self, found: Configuration, sites: Sequence[Site], simulates: bool
    ) -> tuple[Configuration, NodeLocator | None]:
        """If it `simulates`, a graph that computes in 16 bits is asked whether they are enough."""
        layered, effects = self._inspected(found)
        if not (effects and layered.inspection and self.eager):
            return found.lacking(layered.message or "its layers could not be inspected"), None
        verdict = meaning(found, self.export.with_drawn(self.eager), self.export.kept, effects)
        inspection = replace(layered.inspection, meaning=verdict)
        if simulates:
            layered = simulated(layered, effects, found.dtype, self.inspector.tell)
        if verdict.verdict == "unknown":
            layered = layered.lacking("the graph is not shown to mean what PyTorch meant")
        locator = self.locator(effects.survey.runner, sites, found.dtype)
        return replace(
            layered,
            outcome="wrong" if verdict.verdict == "differs" else layered.outcome,
            wrong_layers=tuple(map(locator.placed, layered.wrong_layers)),
            noted_layers=tuple(map(locator.placed, layered.noted_layers)),
            inspection=inspection,
        ), locator

    def runner(self) -> Runner:
        assert self.export.file and self.eager  # noqa: PT018
        graph, feed = graph_of(self.export.file.content), self.export.feed(self.eager.inputs)
        model = ModelWithInputs(graph, feed, self.backend.runtime.setup.precision)
        return Runner(self.pool, self.backend, model)

    def locator(self, runner: Runner, sites: Sequence[Site], dtype: str) -> NodeLocator:
        prefix = "model." * (ExportChange.INPUTS in self.export.changes)
        return NodeLocator(runner, sites, dtype, prefix)

    def simulated(self, narrow: Configuration) -> Configuration:
        """`narrow` is the check of the model as cast, and this export is the float32 one."""
        wide = self._inspected(Configuration(narrow.backend, narrow.opset, "float32", SOUND))
        found = simulated(*wide, narrow.dtype, self.inspector.tell)
        if not (run := found.simulation):
            return narrow.lacking(f"{narrow.dtype} could not be simulated")
        outcome = narrow.outcome if run.is_enough or narrow.does_not_run else "wrong"
        return replace(narrow, outcome=outcome, simulation=run, keep_float32=found.keep_float32)

    def _inspected(self, found: Configuration) -> tuple[Configuration, Effects | None]:
        """The measurement has told already of a model that is not valid or does not run."""
        if not (self.export.file and self.eager):
            return found, None
        try:
            return self.inspector.inspected(self.runner(), found)
        except UsageError:
            return found, None
