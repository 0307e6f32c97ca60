"""Exports a model, and measures it as a whole beside eager, on its example and on scaled ones."""

import dataclasses
import functools
import itertools
from typing import Any

from msgspec.structs import replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend, Target
from conformance.backends.stages import StageError
from conformance.core.layouts import Operands
from conformance.core.outcome import FATAL
from conformance.model.compiled import checking
from conformance.model.exports.exporting import Export, attempt, exported
from conformance.model.exports.measuring import measured
from conformance.model.exports.script import ExportChange, Script
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import EagerRuns, TorchModel, Trace
from conformance.model.recording.ties import TieRange
from conformance.workers.limits import LIMITS, over_limit
from reports.format.checks import SOUND, Configuration
from reports.text.wording import listed

SCALES = (1.0, 1 / 16, 8.0, 64.0)
_NUMBERS = "the exporter makes a tensor of each argument that is a number, and of each such default"
_MAYBE_CUT = 300  # The least length at which a backend cuts a message.


@dataclasses.dataclass(frozen=True)
class WholeModel:
    """The model in one dtype. What the user should know of its runs is added to `notes`."""

    worker: ModelWorker
    model: TorchModel
    trace: Trace
    notes: list[str]
    _ties: dict[float, dict[str, TieRange]] = dataclasses.field(default_factory=dict)

    @property
    def dtype(self) -> str:
        return self.model.dtype or self.trace.dtype

    def ask(self, module: str, function: str, *arguments: Any) -> Any:
        return self.worker.ask(module, function, self.model, *arguments)

    def cast_to(self, dtype: str) -> "WholeModel":
        """Raises `StageError` if it does not run in that dtype."""
        if dtype == self.dtype:
            return self
        model = dataclasses.replace(self.model, dtype=dtype)
        trace = self.worker.ask("tracing", "trace", model)
        return WholeModel(self.worker, model, trace, self.notes)

    def eager(self, scale: float) -> EagerRuns | None:
        try:
            found: EagerRuns | None = self.ask("whole", "eager", scale, self.trace.labels)
        except StageError as error:
            note = f"Eager fails on inputs ×{scale:g}, so those were left out: {error.message}"
            self.notes.append(note)
            return None
        if found and found.exact is None:
            self.notes.append("The model does not run in float64, so eager at its dtype stood in.")
        return found

    @functools.cached_property
    def eager_runs(self) -> dict[float, EagerRuns]:
        return {scale: found for scale in SCALES if (found := self.eager(scale))}

    def exported(self, target: Target) -> tuple[Export, str]:
        """With the plain call's error."""
        assert target.opset
        exporter = target.backend.source.exporter
        script = Script(self.model, self.trace.signature, exporter, target.opset)
        return exported(script, functools.partial(self.ask, "whole", "export", target.opset))

    def measured(self, target: Target) -> tuple[Configuration, Export | None]:
        """With the export that its verdict is about."""
        found = Configuration(target.backend.name, target.opset, self.dtype, SOUND)
        if not target.backend.takes_models:
            return checking.checked(self.worker, self.model, target, found), None
        export, plain_error = self.exported(target)
        start = replace(found, plain_error=plain_error)
        found = self._measured(start, target.backend, export)
        if not (export.file and export.traces_numbers and _misbehaves(found)):
            return found, export
        run = functools.partial(self.ask, "whole", "export", target.opset)
        flattened = attempt(export.script, [*export.changes, ExportChange.INPUTS], run)
        if _misbehaves(better := self._measured(start, target.backend, flattened)):
            return found, export
        if plain_error:  # The changes are ours, so we choose those that work.
            message = f"Without flat inputs it goes wrong: {_NUMBERS}."
            return replace(better, message=message), flattened
        if found.outcome == SOUND:
            remedy = listed(better.changes)
            return replace(found, message=f"It is not wrong after {remedy}: {_NUMBERS}."), export
        return found, export

    def _measured(self, found: Configuration, backend: Backend, export: Export) -> Configuration:
        script, changes, pool = export.script, export.changes, self.worker.pool
        found = replace(found, changes=script.phrases(changes), call=script.whole(changes))
        if export.file is None:
            return replace(found, outcome="does not export", message=export.error)
        pool.release()
        blueprint = Blueprint("model", found.dtype, module=backend.runtime.module)
        placed = dataclasses.replace(blueprint, setup=backend.runtime.setup)
        again = (backend.runtime.code, placed, export.file.content)
        try:
            built = pool.load(backend, blueprint, export.file.content)
        except StageError as error:
            message = self._uncut(error.message, *again, {})
            return replace(found, outcome="does not load", message=message)
        if 1 not in self.eager_runs:
            return replace(found, outcome="not checked", message="no eager result to compare with")
        is_tf32 = found.dtype == "float32" and backend.runtime.setup.has_tf32
        digits_of = "float16" if is_tf32 else found.dtype  # They have as many.
        for scale, eager in self.eager_runs.items():
            outcome = pool.run_one(built, Operands(feed := export.feed(eager.inputs), {}))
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
            ties = functools.partial(self._tie_ranges, scale)
            new = measured(export.with_drawn(eager), outcome, scale, digits_of, ties)
            found = replace(found, measurements=(*found.measurements, *new))
        return found

    def _tie_ranges(self, scale: float) -> dict[str, TieRange]:
        if scale not in self._ties:
            try:
                self._ties[scale] = self.ask("tie_breaking", "tie_ranges", scale, self.trace.labels)
            except StageError as error:
                self.notes.append(f"Ties could not be tried: {error.message}")
        return self._ties.setdefault(scale, {})

    def _uncut(self, message: str, *arguments: Any) -> str:
        if len(message) < _MAYBE_CUT:
            return message
        function, seconds = "conformance.model.errors:of_runtime", self.worker.case_timeout + 60
        try:
            return self.worker.pool.call("errors", function, *arguments, seconds=seconds) or message
        except StageError:
            return message


def _misbehaves(found: Configuration) -> bool:
    return found.outcome != SOUND or any(each.verdict == "wrong" for each in found.measurements)
