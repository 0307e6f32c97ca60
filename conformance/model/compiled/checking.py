"""The verdict on a model that PyTorch itself runs, compiled or not."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from conformance.backends.records import Target
from conformance.backends.registry import EAGER
from conformance.backends.stages import StageError
from conformance.model.compiled.narrowing import smallest_run
from conformance.model.compiled.records import ModelRun, NamedCall, RunVerdict, Subject, WrongCalls
from conformance.model.recording.dimensions import Resizing
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import TorchModel
from conformance.ops import CATALOGUE
from conformance.workers.limits import LIMITS
from conformance.workers.pool import LostBuilding
from reports.format.checks import NOT_CHECKED, Configuration, Measurement, Site
from reports.format.compilation import Compilation
from reports.format.layers import Counts, Deviation
from reports.text import layer_text
from reports.text.wording import some

_NOT_NARROWED = (
    "No run of its calls was found wrong by itself. The fault may lie in how Python was traced, or in "
    "how the graphs are joined."
)


def checked(
    worker: ModelWorker, model: TorchModel, target: Target, start: Configuration
) -> Configuration:
    """On a backend that takes no ONNX models."""
    runtime = target.backend.runtime
    if not runtime.runs_modules:
        message = "this backend runs only the calls, not the whole model"
        return replace(start, message=message).lacking(message)
    subject = Subject(model, runtime.compiler, runtime.setup, bool(start.dimensions))
    check = _Check(worker, subject, runtime.component)
    found = check.on_example(replace(start, compilation=Compilation()))
    if _is_wrong(found):
        return check.narrowed(found)
    for other in check.at_other_sizes() if found.measurements else ():
        found = replace(found, measurements=(*found.measurements, *other.measurements()))
        if _is_wrong(found):
            return other.narrowed(found)
    return found


def _is_wrong(found: Configuration) -> bool:
    return any(each.verdict == "wrong" for each in found.measurements)


@dataclasses.dataclass(frozen=True)
class _Check:
    """Of the model at one size. `component` is blamed for what eager gets right."""

    worker: ModelWorker
    subject: Subject
    component: str

    def _ask(self, module: str, function: str, *arguments: Any) -> Any:
        name = f"conformance.model.compiled.{module}:{function}"
        return self.worker.call(name, self.subject, *arguments)

    def _with(self, **changes: Any) -> "_Check":
        return dataclasses.replace(self, subject=dataclasses.replace(self.subject, **changes))

    def on_example(self, found: Configuration) -> Configuration:
        try:
            run: ModelRun = self._ask("running", "run")
        except StageError as error:
            if error.stage == "compile":
                return replace(found, outcome="does not load", message=_failure(error).detail)
            if (failure := _failure(error)).verdict == "wrong":
                return replace(found, measurements=(failure,))
            return replace(found, outcome=NOT_CHECKED).lacking(failure.detail)
        verdict = self._verdict(run)
        compilation = Compilation(run.graphs, run.calls, not run.graphs, run.breaks, verdict.caught)
        counts = Counts(judged=run.calls) if verdict.measurements else Counts(unjudged=run.calls)
        found = replace(
            found, compilation=compilation, layers=counts, measurements=verdict.measurements
        )
        return found.lacking(*self._fallbacks(run), *verdict.gaps)

    def at_other_sizes(self) -> list["_Check"]:
        """Where eager gives none, the dynamic axes are left as not checked."""
        model, resizings = self.subject.model, list[Resizing]()
        with contextlib.suppress(StageError):
            resizings = (
                self.worker.ask("sizes", "resizings", model) if self.subject.is_dynamic else []
            )
        return [self._with(model=dataclasses.replace(model, resizing=each)) for each in resizings]

    def measurements(self) -> list[Measurement]:
        """At another size. What cannot be judged there is no gap, if other sizes can."""
        resizing = self.subject.model.resizing
        assert resizing
        try:
            verdict = self._verdict(run := self._ask("running", "run"))
        except StageError as error:
            return [replace(_failure(error), inputs=resizing.label)]
        found = verdict.measurements
        doubts = self._fallbacks(run) or (() if found else verdict.gaps)
        found = tuple(Measurement(1, "", "inconclusive", each) for each in doubts) or found
        return [replace(each, inputs=resizing.label) for each in found]

    def _verdict(self, run: ModelRun) -> RunVerdict:
        try:
            found: RunVerdict = self._ask("judging", "judged", run.tensors)
        except StageError as error:
            return RunVerdict(gaps=(f"its true outputs could not be worked out: {_told(error)}",))
        return found

    def _fallbacks(self, run: ModelRun) -> list[str]:
        if run.fallback:
            error = run.fallback.splitlines()[0]
            return [f"the compiler failed, and eager ran in its place: {error}"]
        if self.subject.compiler and not run.graphs:
            return ["torch.compile compiled nothing, and eager ran in its place"]
        return []

    def narrowed(self, found: Configuration) -> Configuration:
        assert found.compilation
        wrong = self._wrong_calls()
        if (
            not wrong and self.subject.is_dynamic
        ):  # A run of calls has all its axes dynamic, or none.
            wrong = self._with(is_dynamic=False)._wrong_calls()
        if not wrong:
            return replace(found, message=_NOT_NARROWED)
        last = wrong.calls[-1].place
        layer = Deviation(
            nodes=tuple(map(_told_call, wrong.calls)),
            kind=some(dict.fromkeys(each.name for each in wrong.calls)),
            symptom=wrong.detail.partition(":")[0],
            detail=wrong.detail,
            at_fault=EAGER.component if wrong.is_eager_wrong else self.component,
            module=last.module,
            file=last.file,
            line=last.line,
        )
        compilation = replace(found.compilation, script=wrong.script, script_file=wrong.file)
        return replace(found, wrong_layers=(layer,), compilation=compilation)

    def _wrong_calls(self) -> WrongCalls | None:
        objections: dict[range, str] = {}

        def is_wrong(run: range) -> bool:
            with contextlib.suppress(
                StageError
            ):  # Some runs cannot stand alone, which shows nothing.
                objections[run] = self._ask("parts", "objection", run)
            return bool(objections.get(run))

        with contextlib.suppress(StageError):
            if run := smallest_run(self._ask("parts", "count"), is_wrong):
                found: WrongCalls = self._ask("parts", "described", run, objections[run])
                return found
        return None


def _failure(error: StageError) -> Measurement:
    """Of a run that gave no outputs, where eager gives some."""
    fault = error.fault if isinstance(error, LostBuilding) else ""
    if fault in LIMITS or not (fault or error.stage in ("compile", "run")):
        return Measurement(1, "", "inconclusive", f"it did not finish: {_told(error)}")
    start = "torch.compile fails" if error.stage == "compile" else fault or "exception"
    return Measurement(1, "", "wrong", f"{start}: {error.message}")


def _told(error: StageError) -> str:
    limit = LIMITS.get(error.fault) if isinstance(error, LostBuilding) else None
    return error.message + (f". A large model needs a higher {limit}" if limit else "")


def _told_call(call: NamedCall) -> str:
    site = Site(call.name, call.place.module, call.place.file, call.place.line, "")
    return f"{call.name} {layer_text.place(site)}".strip()


def cleared_sites(found: Configuration, layers: Mapping[int, Site]) -> set[int]:
    """Those of the calls of layers that need no build of their own: the whole model is right, or its
    fault has been found elsewhere.
    """
    is_right = found.is_measured and not (found.gaps or _is_wrong(found))
    if not (found.compilation and (is_right or found.wrong_layers)):
        return set()
    return {at for at, site in layers.items() if not _is_accused(site, found)}


def with_causes(found: Configuration, sites: Sequence[Site]) -> Configuration:
    """A wrong call that is an op of the catalogue has been set against the ledger by itself. In a wrong
    model, the calls that were not built do not count as right.
    """

    def cited(layer: Deviation) -> Deviation:
        own = [p for p in found.problems if p.on == "example" and _is_at(sites[p.site], layer)]
        if layer.nodes[1:] or not own:
            return layer
        problem = max(
            own, key=lambda each: sites[each.site].op == layer.kind
        )  # A line may have others.
        return replace(layer, entry=problem.entry, finding=problem.finding)

    if not (found.compilation and found.wrong_layers):
        return found
    layers = {at: sites[at] for at in found.judged if CATALOGUE.ops[sites[at].op].is_layer}
    judged = sorted({*found.judged} - cleared_sites(found, layers))
    return replace(found, wrong_layers=tuple(map(cited, found.wrong_layers)), judged=tuple(judged))


def _is_accused(site: Site, found: Configuration) -> bool:
    return any(_is_at(site, layer) for layer in found.wrong_layers)


def _is_at(site: Site, layer: Deviation) -> bool:
    return (site.module, site.file, site.line) == (layer.module, layer.file, layer.line)
