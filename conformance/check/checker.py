"""Checks a model in each configuration of backend, opset and dtype."""

import dataclasses
import functools
import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from conformance.backends.program import Blueprint
from conformance.backends.records import Backend, Target
from conformance.backends.stages import StageError
from conformance.check.calls import CallJudge
from conformance.check.exporting import Export, attempt, exported
from conformance.check.measuring import LIMITS, measured, over_limit
from conformance.check.records import Eager, Model, Trace
from conformance.check.script import Change, Script
from conformance.check.sites import Calls, grouped
from conformance.check.spread import Reruns
from conformance.core.errors import UsageError
from conformance.core.layouts import Operands
from conformance.core.opsets import HOME_OPSET
from conformance.core.outcome import FATAL
from conformance.planning.settings import Settings
from conformance.search.search import Search
from conformance.workers.pool import LostBuilding
from reports.format.checks import SOUND, Configuration, ModelCheck, Problem, Site, listed
from reports.format.results import Results

SCALES = (1.0, 1 / 16, 8.0, 64.0)
_ROOM = "the model"  # Its own worker: the user's code must not reach what goes in the cache.
_NUMBERS = "the exporter makes a tensor of each argument that is a number, and of each such default"
_MAYBE_CUT = 300  # The least length at which a backend cuts a message.


class Checker:
    """Gathers its results as it goes, so that an interrupted check still has them."""

    def __init__(self, settings: Settings, search: Search, tell: Callable[[str], None]) -> None:
        self._settings, self._pool, self._tell = settings, search.pool, tell
        self._judge = CallJudge(search, settings.examples, settings.seed)
        self._sites: list[Site] = []
        self._configurations: list[Configuration] = []
        self._uncovered: Counter[str] = Counter()
        self._reruns: dict[tuple[Model, float], Reruns] = {}
        self.parts: list[Results] = []
        self.notes: dict[str, None] = {}

    def result(self, name: str) -> ModelCheck:
        uncovered = dict(sorted(self._uncovered.items()))
        return ModelCheck(name, tuple(self._sites), tuple(self._configurations), uncovered)

    def check(self, model: Model) -> None:
        """Raises `UsageError` if the model cannot be made, or does not run as it is."""
        self._tell("running the model")
        self._needed(f"{model.function}() did not return", "tracing", "make", model)
        own: Trace = self._needed("the model fails on its example", "tracing", "trace", model)
        targets = [
            target for backend in self._settings.backends for target in self._targets(backend)
        ]
        for dtype in self._settings.dtypes or [own.dtype]:
            cast = model if dtype == own.dtype else dataclasses.replace(model, dtype=dtype)
            try:
                trace = self._ask("tracing", "trace", cast) if cast.dtype else own
            except StageError as error:
                message = f"in {dtype} {error.message}"
                self._configurations += [
                    Configuration(t.backend.name, t.opset, dtype, "does not export", message)
                    for t in targets
                ]
            else:
                self._check_dtype(cast, dtype, trace, targets)

    def _check_dtype(
        self, model: Model, dtype: str, trace: Trace, targets: Sequence[Target]
    ) -> None:
        self._uncovered |= Counter(trace.others)
        self.notes |= dict.fromkeys(trace.notes)
        first, every = len(self._sites), grouped(trace.calls)
        self._sites += [calls.site for calls in every]
        runs = dict(self._eager_runs(model, trace))
        for target in targets:
            self._tell(f"{target}, {dtype}: the whole model")
            found = self._whole(model, dtype, target, runs, trace)
            self._tell(f"{target}, {dtype}: its calls")
            for index, calls in enumerate(every, first):
                if (problems := self._problems(index, calls, target)) is None:
                    found = replace(found, unjudged=(*found.unjudged, index))
                else:
                    problems = [*found.problems, *problems]
                    found = replace(found, judged=(*found.judged, index), problems=tuple(problems))
            self._configurations.append(_concluded(found, self._sites))

    def _problems(self, index: int, calls: Calls, target: Target) -> list[Problem] | None:
        """None if the site cannot be judged."""
        if calls.variant is None or self._sites[index].skipped:
            return None
        try:
            judged = self._judge.judge(index, calls, calls.variant, target)
        except ValueError as error:
            self._sites[index] = replace(calls.site, skipped=str(error), outside_domain=True)
            return None
        self.parts += judged.results
        return judged.problems

    def _targets(self, backend: Backend) -> list[Target]:
        if not backend.has_opset:
            return [Target(backend)]
        if self._settings.opsets or not backend.takes_models:
            return [Target(backend, opset) for opset in self._settings.opsets or [HOME_OPSET]]
        try:
            return [Target(backend, self._ask("whole", "default_opset", backend.source.exporter))]
        except StageError:  # The model's own export will fail too, and say why.
            return [Target(backend, HOME_OPSET)]

    def _eager_runs(self, model: Model, trace: Trace) -> Iterator[tuple[float, Eager]]:
        for scale in SCALES:
            try:
                eager: Eager | None = self._ask("whole", "eager", model, scale, trace.labels)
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

    def _whole(
        self, model: Model, dtype: str, target: Target, runs: dict[float, Eager], trace: Trace
    ) -> Configuration:
        found = Configuration(target.backend.name, target.opset, dtype, SOUND)
        if not target.backend.takes_models:
            return replace(found, message="this backend runs only the calls, not the whole model")
        assert target.opset
        script = Script(model, trace.signature, target.backend.source.exporter, target.opset)
        run = functools.partial(self._ask, "whole", "export", model, target.opset)
        export, plain_error = exported(script, run)
        start = replace(found, plain_error=plain_error)
        found = self._measured(start, target.backend, export, runs, trace)
        if not (export.graph and export.traces_numbers and _misbehaves(found)):
            return found
        flattened = attempt(script, [*export.changes, Change.INPUTS], run)
        if _misbehaves(better := self._measured(start, target.backend, flattened, runs, trace)):
            return found
        if plain_error:  # The changes are ours, so we choose those that work.
            return replace(better, message=f"Without flat inputs it goes wrong: {_NUMBERS}.")
        if found.outcome == SOUND:
            remedy = listed(better.changes)
            return replace(found, message=f"It is not wrong after {remedy}: {_NUMBERS}.")
        return found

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
        again = (backend.runtime.code, blueprint, export.graph.content)
        try:
            built = self._pool.load(backend, blueprint, export.graph.content)
        except StageError as error:
            message = self._uncut(error.message, *again, {})
            return replace(found, outcome="does not load", message=message)
        if 1 not in runs:
            return replace(found, outcome="not checked", message="no eager result to compare with")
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
            reruns = functools.partial(self._rerun, script.model, scale, trace)
            new = measured(eager, outcome, scale, found.dtype, reruns)
            found = replace(found, measurements=(*found.measurements, *new))
        return found

    def _rerun(self, model: Model, scale: float, trace: Trace) -> Reruns:
        if (model, scale) not in self._reruns:
            try:
                found = self._ask("rerunning", "reruns", model, scale, trace.labels)
            except StageError as error:
                self.notes[f"Ties and random draws could not be tried: {error.message}"] = None
                found = Reruns({}, {})
            self._reruns[model, scale] = found
        return self._reruns[model, scale]

    def _uncut(self, message: str, *arguments: Any) -> str:
        if len(message) < _MAYBE_CUT:
            return message
        function, seconds = f"{__package__}.errors:of_runtime", self._settings.case_timeout + 60
        try:
            return self._pool.call("errors", function, *arguments, seconds=seconds) or message
        except StageError:
            return message

    def _needed(self, if_lost: str, module: str, function: str, model: Model) -> Any:
        try:
            return self._ask(module, function, model)
        except LostBuilding as lost:
            hint = ". To allow longer, raise --case-timeout" * (lost.fault == "timeout")
            raise UsageError(f"{if_lost}: {lost.message}{hint}") from None
        except StageError as error:
            raise UsageError(error.message) from None

    def _ask(self, module: str, function: str, *arguments: Any) -> Any:
        seconds = max(10 * self._settings.case_timeout, 60)
        return self._pool.call(
            _ROOM, f"{__package__}.model.{module}:{function}", *arguments, seconds=seconds
        )


def _misbehaves(found: Configuration) -> bool:
    return found.outcome != SOUND or any(each.verdict == "wrong" for each in found.measurements)


def _concluded(found: Configuration, sites: Sequence[Site]) -> Configuration:
    if found.outcome.startswith("does not"):
        return found
    if found.problems or any(each.verdict == "wrong" for each in found.measurements):
        return replace(found, outcome="wrong")
    has_evidence = found.is_measured or any(sites[index].arithmetic for index in found.judged)
    return found if has_evidence else replace(found, outcome="not checked")
