"""Exports a model, and measures it as a whole beside eager, on its example and on scaled ones."""

import dataclasses
import functools
import itertools
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend, Target
from conformance.backends.stages import StageError
from conformance.core.layouts import Operands
from conformance.core.outcome import FATAL
from conformance.model.exports.exporting import Export, Run, attempt, exported
from conformance.model.exports.measuring import measured
from conformance.model.exports.model_worker import ModelWorker
from conformance.model.exports.script import Change, Script
from conformance.model.recording.records import Eager, TorchModel, Trace
from conformance.model.recording.ties import TieRange
from conformance.workers.limits import LIMITS, over_limit
from reports.format.checks import SOUND, Configuration, listed

SCALES = (1.0, 1 / 16, 8.0, 64.0)
_NUMBERS = "the exporter makes a tensor of each argument that is a number, and of each such default"
_MAYBE_CUT = 300  # The least length at which a backend cuts a message.


class WholeModel:
    def __init__(self, worker: ModelWorker, notes: dict[str, None]) -> None:
        self._worker, self._pool, self.notes = worker, worker.pool, notes
        self._ties: dict[tuple[TorchModel, float], dict[str, TieRange]] = {}

    def eager_runs(self, model: TorchModel, trace: Trace) -> Iterator[tuple[float, Eager]]:
        for scale in SCALES:
            try:
                eager: Eager | None = self._worker.ask("whole", "eager", model, scale, trace.labels)
            except StageError as error:
                self.notes[
                    f"Eager fails on inputs ×{scale:g}, so those were left out: {error.message}"
                ] = None
                continue
            if eager and eager.exact is None:
                self.notes["The model does not run in float64, so eager at its dtype stood in."] = (
                    None
                )
            if eager:
                yield scale, eager

    def exported(self, model: TorchModel, target: Target, trace: Trace) -> tuple[Export, str]:
        """With the plain call's error."""
        assert target.opset
        script = Script(model, trace.signature, target.backend.source.exporter, target.opset)
        return exported(script, self._exporting(script))

    def measured(
        self, model: TorchModel, dtype: str, target: Target, runs: dict[float, Eager], trace: Trace
    ) -> tuple[Configuration, Export | None]:
        """With the export that its verdict is about."""
        found = Configuration(target.backend.name, target.opset, dtype, SOUND)
        if not target.backend.takes_models:
            message = "this backend runs only the calls, not the whole model"
            return replace(found, message=message).lacking(message), None
        export, plain_error = self.exported(model, target, trace)
        start = replace(found, plain_error=plain_error)
        found = self._measured(start, target.backend, export, runs, trace)
        if not (export.graph and export.traces_numbers and _misbehaves(found)):
            return found, export
        script = export.script
        flattened = attempt(script, [*export.changes, Change.INPUTS], self._exporting(script))
        if _misbehaves(better := self._measured(start, target.backend, flattened, runs, trace)):
            return found, export
        if plain_error:  # The changes are ours, so we choose those that work.
            message = f"Without flat inputs it goes wrong: {_NUMBERS}."
            return replace(better, message=message), flattened
        if found.outcome == SOUND:
            remedy = listed(better.changes)
            return replace(found, message=f"It is not wrong after {remedy}: {_NUMBERS}."), export
        return found, export

    def _exporting(self, script: Script) -> Run:
        return functools.partial(self._worker.ask, "whole", "export", script.model, script.opset)

    def _measured(
        self,
        found: Configuration,
        backend: Backend,
        export: Export,
        runs: dict[float, Eager],
        trace: Trace,
    ) -> Configuration:
        script, changes = export.script, export.changes
        found = replace(found, changes=script.phrases(changes), call=script.whole(changes))
        if export.graph is None:
            return replace(found, outcome="does not export", message=export.error)
        self._pool.release()
        blueprint = Blueprint("model", found.dtype, module=backend.runtime.module)
        placed = dataclasses.replace(blueprint, setup=backend.runtime.setup)
        again = (backend.runtime.code, placed, export.graph.content)
        try:
            built = self._pool.load(backend, blueprint, export.graph.content)
        except StageError as error:
            message = self._uncut(error.message, *again, {})
            return replace(found, outcome="does not load", message=message)
        if 1 not in runs:
            return replace(found, outcome="not checked", message="no eager result to compare with")
        is_tf32 = found.dtype == "float32" and backend.runtime.setup.precision
        digits_of = "float16" if is_tf32 else found.dtype  # They have as many.
        for scale, eager in runs.items():
            outcome = self._pool.run_one(built, Operands(feed := export.feed(eager.inputs), {}))
            if outcome.fault and outcome.fault not in FATAL:
                message = self._uncut(outcome.message, *again, feed)
                outcome = dataclasses.replace(outcome, message=message)
            if outcome.fault == "declined" and scale == 1:
                return replace(found, outcome="does not load", message=outcome.message)
            if outcome.fault in LIMITS and scale == 1:
                return replace(found, outcome="not checked", message=over_limit(outcome))
            if len(outcome.outputs) == len(export.kept):
                tensors = tuple(itertools.compress(outcome.outputs, export.kept))
                outcome = dataclasses.replace(outcome, outputs=tensors)
            ties = functools.partial(self._tie_ranges, script.model, scale, trace)
            new = measured(export.with_drawn(eager), outcome, scale, digits_of, ties)
            found = replace(found, measurements=(*found.measurements, *new))
        return found

    def _tie_ranges(self, model: TorchModel, scale: float, trace: Trace) -> dict[str, TieRange]:
        if (model, scale) not in self._ties:
            try:
                found = self._worker.ask("tie_breaking", "tie_ranges", model, scale, trace.labels)
            except StageError as error:
                self.notes[f"Ties could not be tried: {error.message}"] = None
                found = {}
            self._ties[model, scale] = found
        return self._ties[model, scale]

    def _uncut(self, message: str, *arguments: Any) -> str:
        if len(message) < _MAYBE_CUT:
            return message
        function, seconds = "conformance.model.errors:of_runtime", self._worker.case_timeout + 60
        try:
            return self._pool.call("errors", function, *arguments, seconds=seconds) or message
        except StageError:
            return message


def _misbehaves(found: Configuration) -> bool:
    return found.outcome != SOUND or any(each.verdict == "wrong" for each in found.measurements)
