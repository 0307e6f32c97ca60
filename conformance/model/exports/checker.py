"""Checks a PyTorch model in each configuration of backend, opset and dtype."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from conformance.backends.program import Program
from conformance.backends.records import Backend, Target
from conformance.backends.stages import StageError
from conformance.core.opsets import HOME_OPSET
from conformance.frontends.onnx.protos import type_of
from conformance.model.exports.calls import CallJudge
from conformance.model.exports.export_layers import ExportLayers
from conformance.model.exports.meaning import NodeLocator
from conformance.model.exports.model_worker import ModelWorker
from conformance.model.exports.sites import SiteCases, grouped
from conformance.model.exports.vouched_nodes import with_vouched_nodes
from conformance.model.exports.whole_model import WholeModel
from conformance.model.graph.reading import graph_of
from conformance.model.layers.inspection import Inspector
from conformance.model.recording.records import Eager, TorchModel, Trace
from conformance.model.simulation.narrowing import SIMULATED
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.checks import SOUND, Configuration, ModelCheck, Problem, Site
from reports.format.results import Results


@dataclasses.dataclass
class _ModelInDtype:
    """The model in one dtype. Its sites are numbered from `first`."""

    model: TorchModel
    dtype: str
    trace: Trace
    runs: dict[float, Eager]
    calls: list[SiteCases]
    first: int
    is_narrowed: bool  # From float32 to 16 bits.
    judged_alone: set[int] = dataclasses.field(default_factory=set)  # In the last configuration.


class ExportChecker:
    """Gathers its results as it goes, so that an interrupted check still has them."""

    def __init__(self, settings: Settings, search: Search, inspector: Inspector) -> None:
        self._settings, self._inspector, self._tell = settings, inspector, inspector.tell
        self.parts: list[Results] = []
        self.notes: dict[str, None] = {}
        self._worker = ModelWorker(search.pool, settings.case_timeout)
        self._whole = WholeModel(self._worker, self.notes)
        self._judge = CallJudge(search, settings.examples, settings.seed)
        self._sites: list[Site] = []
        self._configurations: list[Configuration] = []
        self._uncovered: Counter[str] = Counter()

    def result(self, name: str) -> ModelCheck:
        uncovered = dict(sorted(self._uncovered.items()))
        return ModelCheck(name, tuple(self._sites), tuple(self._configurations), uncovered)

    def check(self, model: TorchModel) -> None:
        """Raises `UsageError` if the model cannot be made, or does not run as it is."""
        self._tell("running the model")
        self._worker.needed(f"{model.function}() did not return", "tracing", "make", model)
        own: Trace = self._worker.needed(
            "the model fails on its example", "tracing", "trace", model
        )
        targets = [
            target for backend in self._settings.backends for target in self._targets(backend)
        ]
        for dtype in self._settings.dtypes or [own.dtype]:
            try:
                cast, message = self._cast(model, own, dtype), ""
            except StageError as error:
                cast, message = None, f"in {dtype} {error.message}"
            for target in targets:
                failed = Configuration(
                    target.backend.name, target.opset, dtype, "does not export", message
                )
                found = self._configuration(cast, target) if cast else failed
                if _narrows(own, dtype) and target.backend.takes_models:
                    found = self._simulated(found, model, own, target)
                found = replace(found, runtime=target.backend.runtime.name)
                self._configurations.append(found.concluded())

    def _cast(self, model: TorchModel, own: Trace, dtype: str) -> _ModelInDtype:
        model = model if dtype == own.dtype else dataclasses.replace(model, dtype=dtype)
        trace = self._worker.ask("tracing", "trace", model) if model.dtype else own
        self._uncovered |= Counter(trace.others)
        self.notes |= dict.fromkeys(trace.notes)
        first, calls = len(self._sites), grouped(trace.calls)
        self._sites += [each.site for each in calls]
        runs, is_narrowed = self._whole.eager_runs(model, trace), _narrows(own, dtype)
        return _ModelInDtype(model, dtype, trace, dict(runs), calls, first, is_narrowed)

    def _configuration(self, cast: _ModelInDtype, target: Target) -> Configuration:
        self._tell(f"{target}, {cast.dtype}: the whole model")
        found, export = self._whole.measured(cast.model, cast.dtype, target, cast.runs, cast.trace)
        exported, locator = None, None
        if export and found.outcome == SOUND:
            exported = ExportLayers(
                self._worker, self._inspector, target.backend, export, cast.runs[1]
            )
            # A model that we have cast is simulated on its float32 export, to tell what to keep.
            sites, is_own = self._sites[cast.first :], not cast.is_narrowed
            found, locator = exported.inspected(found, sites, is_own)
        self._tell(f"{target}, {cast.dtype}: its calls")
        found = self._with_notes(self._with_calls(found, cast, target, locator))
        is_valid = not any(site.outside_domain for site in self._sites[cast.first :])
        if exported and locator and found.meaning == "differs" and is_valid:
            findings = {each.id: each for part in self.parts for each in part.findings}
            found = exported.mistranslated(found, locator, self._sites, findings)
        if locator:
            found = with_vouched_nodes(found, locator, self._own_nodes(found, cast, target))
        return _concluded(found, self._sites)

    def _own_nodes(
        self, found: Configuration, cast: _ModelInDtype, target: Target
    ) -> Iterator[tuple[Site, list[str]]]:
        """Each call that is right by itself, with the types of node that it is then exported to."""
        doubted = {each.site for each in found.problems if each.on == "example"}
        for index, calls in enumerate(cast.calls, cast.first):
            if index in cast.judged_alone - doubted and calls.variant:
                model = self._worker.pool.model(Program(calls.variant, target))
                yield calls.site, [*map(type_of, graph_of(model or b"").nodes)]

    def _with_calls(
        self, found: Configuration, cast: _ModelInDtype, target: Target, locator: NodeLocator | None
    ) -> Configuration:
        """A layer's call is exported by itself only where the graph does not vouch for it."""
        vouched = _vouched(found, cast.calls, locator)
        others = (calls for calls, done in zip(cast.calls, vouched, strict=True) if not done)
        if found.outcome in (SOUND, "wrong") and any(map(_lacks_values, others)):
            cast.calls = grouped(self._worker.ask("tracing", "trace", cast.model, True).calls)
            vouched = _vouched(found, cast.calls, locator)
        cast.judged_alone = set()
        judged, unjudged, problems = list[int](), list[int](), list[Problem]()
        for index, (calls, done) in enumerate(zip(cast.calls, vouched, strict=True), cast.first):
            own = [] if done else self._problems(index, calls, target)
            (unjudged if own is None else judged).append(index)
            problems += own or ()
            cast.judged_alone |= set() if done or own is None else {index}
        return replace(
            found, judged=tuple(judged), unjudged=tuple(unjudged), problems=tuple(problems)
        )

    def _problems(self, index: int, calls: SiteCases, target: Target) -> list[Problem] | None:
        """None if the site cannot be judged."""
        if calls.variant is None or not calls.cases or self._sites[index].skipped:
            return None
        try:
            judged = self._judge.judge(index, calls, calls.variant, target)
        except ValueError as error:
            self._sites[index] = replace(calls.site, skipped=str(error), outside_domain=True)
            return None
        self.parts += judged.results
        return judged.problems

    def _with_notes(self, found: Configuration) -> Configuration:
        """On the example, a wrong value is a note if the layers show that it does no harm. A function of
        one tensor that is known to lose digits is a note too, unless it alone can explain a harm.
        """
        slight = {e.id for e in self._inspector.ledger.entries if e.kind == "accuracy"}
        is_harmless = (
            found.outcome == SOUND
            and found.meaning in ("same", "rounding")
            and not found.layers.unjudged
        )

        def is_slight(each: Problem) -> bool:
            return each.entry in slight and len(self._sites[each.site].shapes) == 1

        has_other = any(each.on == "example" and not is_slight(each) for each in found.problems)

        def is_note(each: Problem) -> bool:
            if each.on == "generated":
                return is_slight(each)
            return is_harmless or (has_other and is_slight(each))

        return replace(
            found,
            problems=tuple(
                replace(each, is_note=each.symptom in ("value", "inaccurate") and is_note(each))
                for each in found.problems
            ),
        )

    def _simulated(
        self, found: Configuration, model: TorchModel, own: Trace, target: Target
    ) -> Configuration:
        self._tell(f"{target}, float32: the export to simulate {found.dtype} on")
        export, _ = self._whole.exported(model, target, own)
        _, eager = next(self._whole.eager_runs(model, own), (0, None))
        if not (export.graph and eager):
            return found.lacking(f"{found.dtype} could not be simulated")
        return ExportLayers(self._worker, self._inspector, target.backend, export, eager).simulated(
            found
        )

    def _targets(self, backend: Backend) -> list[Target]:
        if not backend.has_opset:
            return [Target(backend)]
        if self._settings.opsets or not backend.takes_models:
            return [Target(backend, opset) for opset in self._settings.opsets or [HOME_OPSET]]
        try:
            opset = self._worker.ask("whole", "default_opset", backend.source.exporter)
        except StageError:  # The model's own export will fail too, and say why.
            opset = HOME_OPSET
        return [Target(backend, opset)]


def _narrows(own: Trace, dtype: str) -> bool:
    return own.dtype == "float32" and dtype in SIMULATED


def _vouched(
    found: Configuration, every: Sequence[SiteCases], locator: NodeLocator | None
) -> list[bool]:
    """For each site: is it a layer whose nodes were found right, in a graph that means what PyTorch meant?"""
    if not (locator and found.inspection and found.meaning in ("same", "rounding")):
        return [False] * len(every)
    rows = found.inspection.rows
    doubts = ("not judged", "wrong")
    right = {name for row in rows if row.status not in doubts for name in row.nodes}
    is_all_right = not (found.layers.unjudged or found.wrong_layers)
    return [
        bool(calls.variant and calls.variant.op.is_layer)
        and (is_all_right or locator.lies_among(calls.site, right))
        for calls in every
    ]


def _lacks_values(calls: SiteCases) -> bool:
    return calls.variant is not None and not calls.cases


def _concluded(found: Configuration, sites: Sequence[Site]) -> Configuration:
    if found.outcome.startswith("does not") or found.outcome == "wrong":
        return found
    is_wrong = any(not each.is_note for each in found.problems)
    if is_wrong or any(each.verdict == "wrong" for each in found.measurements):
        return replace(found, outcome="wrong")
    has_evidence = found.is_measured or any(sites[index].arithmetic for index in found.judged)
    return found if has_evidence else found.lacking("no call and no output gave any evidence")
