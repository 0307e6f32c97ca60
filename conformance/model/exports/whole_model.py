"""Exports a model, and measures it as a whole beside eager, on its example and on scaled ones."""

import dataclasses
import functools
import itertools
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend, Target
from conformance.backends.registry import TORCHSCRIPT
from conformance.backends.stages import StageError
from conformance.core.layouts import Operands
from conformance.core.outcome import FATAL, Outcome
from conformance.model.compiled import checking
from conformance.model.exports import other_sizes
from conformance.model.exports.exporting import Export, RunScript, attempt, exported
from conformance.model.exports.measuring import measured
from conformance.model.exports.script import ExportChange, Script
from conformance.model.recording.dimensions import Resizing
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import EagerRuns, TorchModel, Trace
from conformance.model.recording.ties import TieRange
from conformance.workers.limits import LIMITS, over_limit
from conformance.workers.pool import Built
from reports.format.checks import SOUND, Configuration, Measurement, TracerWarning
from reports.text.wording import listed, some

SCALES = (1.0, 1 / 16, 8.0, 64.0)
_NUMBERS = "the exporter makes a tensor of each argument that is a number, and of each such default"
_MAYBE_CUT = 300  # The least length at which a backend cuts a message.


@dataclasses.dataclass(frozen=True)
class _Loaded:
    """An export in its runtime. `again` is what loads it once more, for an error's whole text."""

    backend: Backend
    export: Export
    built: Built
    again: tuple[str, Blueprint, bytes]


@dataclasses.dataclass(frozen=True)
class WholeModel:
    """The model in one dtype. What the user should know of its runs is added to `notes`.

    On a later example, it keeps the export of an `earlier` one that takes it. The first is `varied` in
    the dimensions in which those differ from it.
    """

    worker: ModelWorker
    model: TorchModel
    trace: Trace
    notes: list[str]
    earlier: "WholeModel | None" = None
    varied: set[str] = dataclasses.field(default_factory=set)
    _ties: dict[float, dict[str, TieRange]] = dataclasses.field(default_factory=dict)
    _latest: dict[Target, tuple[Export, str]] = dataclasses.field(default_factory=dict)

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
        earlier = self.earlier and self.earlier.cast_to(dtype)
        return WholeModel(self.worker, model, trace, self.notes, earlier, self.varied)

    def following(self, others: Sequence["WholeModel"]) -> "WholeModel":
        """A user exports once, so this is held to the first export of the `others` that takes it."""
        own = self.trace.signature
        for other in others:
            if (theirs := other.trace.signature).form == own.form:
                sizes = {each.name: each.size for each in theirs.dimensions}
                other.varied.update(d.name for d in own.dimensions if sizes.get(d.name) != d.size)
                return dataclasses.replace(self, earlier=other)
        return self

    @functools.cached_property
    def _search(self) -> list[Resizing] | None:
        """None if it did not end."""
        if self.earlier or not self.trace.signature.dimensions:
            return []
        try:
            return self.ask("sizes", "resizings")
        except StageError as error:
            self.notes.append(f"No other size could be tried in eager: {error.message}")
            return None

    @functools.cached_property
    def resized(self) -> dict[Resizing, "WholeModel"]:
        """At each other size at which it runs."""
        models = {
            each: dataclasses.replace(self.model, resizing=each) for each in self._search or ()
        }
        return {k: WholeModel(self.worker, m, self.trace, self.notes) for k, m in models.items()}

    def eager(self, scale: float) -> EagerRuns | None:
        try:
            found: EagerRuns | None = self.ask("whole", "eager", scale, self.trace.labels)
        except StageError as error:
            inputs = f"at {self.model.resizing.label}" if self.model.resizing else f"×{scale:g}"
            self.notes.append(
                f"Eager fails on inputs {inputs}, so those were left out: {error.message}"
            )
            return None
        if found and found.exact is None:
            self.notes.append("The model does not run in float64, so eager at its dtype stood in.")
        return found

    @functools.cached_property
    def eager_runs(self) -> dict[float, EagerRuns]:
        scales = SCALES[:1] if self.model.resizing else SCALES
        return {scale: found for scale in scales if (found := self.eager(scale))}

    def exported(self, target: Target) -> tuple[Export, str]:
        """With the plain call's error."""
        assert target.opset
        if self.earlier:
            return self.earlier.exported(target)
        if target not in self._latest:
            exporter, signature = target.backend.source.exporter, self.trace.signature
            script = Script(self.model, signature, exporter, target.opset, self._static)
            self._latest.clear()
            self._latest[target] = exported(script, self._run_script(target))
        return self._latest[target]

    def unoptimised(self, target: Target) -> Export:
        """The dynamo exporter's, without the optimiser that it runs by default."""
        export, _ = self.exported(target)
        script = dataclasses.replace(export.script, optimised=False)
        return attempt(script, export.changes, self._run_script(target))

    def _run_script(self, target: Target) -> RunScript:
        return functools.partial((self.earlier or self).ask, "whole", "export", target.opset)

    @property
    def _static(self) -> set[str]:
        """The dimensions that are left to the exporter, and at no other size of which the model runs."""
        if self._search is None:
            return set()
        moved = {name for each in self.resized for name in each.dimensions}
        return {each.name for each in self.trace.signature.dimensions if each.is_auto} - moved

    def measured(self, target: Target) -> tuple[Configuration, Export | None]:
        """With the export that its verdict is about."""
        dimensions = self.trace.signature.dimensions
        names = tuple(each.name for each in dimensions)
        found = Configuration(
            target.backend.name, target.opset, self.dtype, SOUND, dimensions=names
        )
        if target.backend.takes_models:
            found, export = self._of_export(target, found)
        else:
            found, export = checking.checked(self.worker, self.model, target, found), None
        if self.earlier or not found.measurements:
            return found, export
        fixed = export.fixed_dimensions if export else []
        if export and any(each.name not in self._static for each in fixed):
            found = replace(found, tracer_warnings=self._tracer_warnings(target, export))
        told = {each.name for each in fixed if each.is_auto}
        if static := self._static:
            self.notes.append(
                f"Left to Dim.AUTO, and fixed by the model itself: {some(sorted(static))}."
            )
        left = [each for each in dimensions if each.name not in static | told | self.varied]
        return found.lacking(*other_sizes.gaps(found, left, [*self.resized])), export

    def _tracer_warnings(self, target: Target, export: Export) -> tuple[TracerWarning, ...]:
        """An exporter that fixes an axis does not say at which line, but TorchScript's tracer may."""
        script = dataclasses.replace(export.script, exporter=TORCHSCRIPT.exporter)
        file = attempt(script, export.changes, self._run_script(target)).file
        return file.warnings if file else ()

    def _of_export(self, target: Target, found: Configuration) -> tuple[Configuration, Export]:
        export, plain_error = self.exported(target)
        start = replace(found, plain_error=plain_error)
        found = self._measured(start, target.backend, export)
        if not (export.file and export.traces_numbers and _misbehaves(found)):
            return found, export
        changes = [*export.changes, ExportChange.INPUTS]
        flattened = attempt(export.script, changes, self._run_script(target))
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
        found = replace(found, tracer_warnings=export.file.warnings)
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
        loaded = _Loaded(backend, export, built, again)
        for scale in self.eager_runs:
            outcome = self._outcome(loaded, scale)
            if outcome.fault == "declined" and scale == 1:
                return replace(found, outcome="does not load", message=outcome.message)
            if outcome.fault in LIMITS and scale == 1:
                return replace(found, outcome="not checked", message=over_limit(outcome))
            new = self._beside_eager(loaded, outcome, scale)
            found = replace(found, measurements=(*found.measurements, *new))
        return other_sizes.at_other_sizes(
            found, export, [*self.resized], lambda each: self.resized[each]._unscaled(loaded)
        )

    def _unscaled(self, loaded: _Loaded) -> list[Measurement]:
        return (
            self._beside_eager(loaded, self._outcome(loaded, 1.0), 1.0) if self.eager_runs else []
        )

    def _outcome(self, loaded: _Loaded, scale: float) -> Outcome:
        export = loaded.export
        feed = export.feed(self.eager_runs[scale].inputs)
        outcome = self.worker.pool.run_one(loaded.built, Operands(feed, {}))
        if outcome.fault and outcome.fault not in FATAL:
            message = self._uncut(outcome.message, *loaded.again, feed)
            outcome = dataclasses.replace(outcome, message=message)
        if len(outcome.outputs) == len(export.kept):
            tensors = tuple(itertools.compress(outcome.outputs, export.kept))
            outcome = dataclasses.replace(outcome, outputs=tensors)
        return outcome

    def _beside_eager(self, loaded: _Loaded, outcome: Outcome, scale: float) -> list[Measurement]:
        is_tf32 = self.dtype == "float32" and loaded.backend.runtime.setup.has_tf32
        digits_of = "float16" if is_tf32 else self.dtype  # They have as many.
        eager = loaded.export.with_drawn(self.eager_runs[scale])
        ties = functools.partial(self._tie_ranges, scale)
        return [*measured(eager, outcome, scale, digits_of, ties)]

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
