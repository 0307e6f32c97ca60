"""Checks a PyTorch model in each configuration of backend, opset and dtype."""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import nullcontext

from msgspec.structs import replace

from conformance.backends.program import Program
from conformance.backends.records import Backend, Target
from conformance.backends.stages import StageError
from conformance.core.errors import located
from conformance.core.opsets import HOME_OPSET
from conformance.frontends.onnx.protos import every_node, type_of
from conformance.model.compiled import checking
from conformance.model.exports.calls import CallJudge
from conformance.model.exports.culprits import Culprits
from conformance.model.exports.export_layers import ExportLayers
from conformance.model.exports.exporting import Export
from conformance.model.exports.optimiser import ExportOptimiser
from conformance.model.exports.shared_evidence import cleared_sites, with_notes, with_vouched_nodes
from conformance.model.exports.sites import SiteCases, grouped
from conformance.model.exports.size_culprits import SizeCulprits
from conformance.model.exports.whole_model import WholeModel
from conformance.model.graph.reading import graph_of
from conformance.model.layers.inspection import Inspector
from conformance.model.recording.model_worker import ModelWorker
from conformance.model.recording.records import EagerRuns, TorchModel, Trace
from conformance.model.simulation.narrowing import SIMULATED
from conformance.planning.settings import Settings
from conformance.search.search import Search
from reports.format.checks import NOT_CHECKED, SOUND, Configuration, Problem, Site
from reports.format.results import Results

_WORST_FIRST = ("wrong", "does not export", "does not load", NOT_CHECKED, SOUND)


@dataclasses.dataclass
class CallFindings:
    """What a check gathers beside its configurations, so that an interrupted one still has it."""

    sites: list[Site] = dataclasses.field(default_factory=list)
    results: list[Results] = dataclasses.field(default_factory=list)
    uncovered: Counter[str] = dataclasses.field(default_factory=Counter)
    notes: list[str] = dataclasses.field(default_factory=list)


class ExportChecker:
    def __init__(
        self, settings: Settings, search: Search, inspector: Inspector, findings: CallFindings
    ) -> None:
        self._settings, self._inspector, self._tell = settings, inspector, inspector.tell
        self._findings, self._sites, self._pool = findings, findings.sites, search.pool
        self._worker = ModelWorker(search.pool, settings.case_timeout)
        self._judge = CallJudge(search, settings.examples, settings.seed)

    def check(self, model: TorchModel) -> Iterator[Configuration]:
        """Raises `UsageError` if the model cannot be made, or does not run as it is."""
        self._tell("running the model")
        self._worker.reset(model)
        wholes: list[WholeModel] = []
        for at in range(model.examples):
            wholes.append(self._whole(dataclasses.replace(model, example=at)).following(wholes))
        targets = [each for backend in self._settings.backends for each in self._targets(backend)]
        for dtype in self._settings.dtypes or [wholes[0].dtype]:
            checks = [self._in_dtype(own, dtype, targets) for own in wholes]
            yield from map(_worst, zip(*checks, strict=True))

    def _whole(self, model: TorchModel) -> WholeModel:
        made = "it could not be loaded" if model.saved else f"{model.function}() did not return"
        with located(f"example {model.example + 1}") if model.examples > 1 else nullcontext():
            self._worker.needed(made, "tracing", "make", model)
            trace = self._worker.needed("the model fails on its example", "tracing", "trace", model)
        return WholeModel(self._worker, model, trace, self._findings.notes)

    def _in_dtype(
        self, own: WholeModel, dtype: str, targets: Sequence[Target]
    ) -> Iterator[Configuration]:
        try:
            cast, message = own.cast_to(dtype), ""
        except StageError as error:
            cast, message = None, f"in {dtype} {error.message}"
        calls = self._numbered_calls(cast.trace) if cast else {}
        # A model that we have narrowed is simulated on its float32 export, to tell what to keep.
        is_narrowed = own.dtype == "float32" and dtype in SIMULATED
        for target in targets:
            name, runtime = target.backend.name, target.backend.runtime.name
            found = Configuration(name, target.opset, dtype, "does not export", message)
            if cast:
                found = self._configuration(cast, calls, target, simulates=not is_narrowed)
            if is_narrowed and target.backend.takes_models:
                self._tell(f"{target}, float32: the export to simulate {dtype} on")
                export, _ = own.exported(target)
                found = self._layers(target, export, own.eager(1.0)).simulated(found)
            yield self._inspector.concluded(replace(found, runtime=runtime), self._sites)

    def _numbered_calls(self, trace: Trace) -> dict[int, SiteCases]:
        calls = dict(enumerate(grouped(trace.calls), len(self._sites)))
        self._sites += [each.site for each in calls.values()]
        self._findings.uncovered |= Counter(trace.others)
        self._findings.notes += trace.notes
        return calls

    def _layers(self, target: Target, export: Export, eager: EagerRuns | None) -> ExportLayers:
        return ExportLayers(self._inspector, self._pool, target.backend, export, eager)

    def _configuration(
        self, whole: WholeModel, calls: dict[int, SiteCases], target: Target, simulates: bool
    ) -> Configuration:
        self._tell(f"{target}, {whole.dtype}: the whole model")
        (found, export), locator = whole.measured(target), None
        if export and found.outcome == SOUND:
            layers = self._layers(target, export, whole.eager_runs[1])
            sites = [each.site for each in calls.values()]
            found, locator = layers.inspected(found, sites, simulates)
            found = SizeCulprits(whole, layers, sites).added_to(found)
        self._tell(f"{target}, {whole.dtype}: its calls")
        of_layers = {at: c.site for at, c in calls.items() if c.variant and c.variant.op.is_layer}
        cleared = cleared_sites(found, calls, locator) | checking.cleared_sites(found, of_layers)
        lacking = [at for at, each in calls.items() if each.variant and not each.cases]
        if found.outcome in (SOUND, "wrong") and not cleared.issuperset(lacking):
            with_values = grouped(whole.ask("tracing", "trace", True).calls)
            calls |= zip(list(calls), with_values, strict=False)  # For later configurations too.
        found = checking.with_causes(self._with_calls(found, calls, cleared, target), self._sites)
        meaning = found.inspection.meaning if found.inspection else None
        is_valid = not any(self._sites[at].outside_domain for at in calls)
        if locator and meaning and meaning.verdict == "differs" and is_valid:
            findings = {each.id: each for part in self._findings.results for each in part.findings}
            blamed = Culprits(whole, target, locator).added_to(found, self._sites, findings)
            self._tell(f"{target}, {whole.dtype}: the exporter's optimiser")
            optimiser = ExportOptimiser(whole, target, layers, meaning.distance or 0)
            found = optimiser.added_to(blamed, found)
        if locator:
            doubted = {each.site for each in found.problems if each.on == "example"}
            right = (self._nodes(calls[at], target) for at in {*found.judged} - cleared - doubted)
            found = with_vouched_nodes(found, locator, right)
        return _concluded(found, self._sites)

    def _nodes(self, calls: SiteCases, target: Target) -> tuple[Site, list[str]]:
        """With the types of node that it is exported to by itself."""
        assert calls.variant
        content = self._pool.model(Program(calls.variant, target))
        return calls.site, [*map(type_of, every_node(graph_of(content or b"").nodes))]

    def _with_calls(
        self, found: Configuration, calls: dict[int, SiteCases], cleared: set[int], target: Target
    ) -> Configuration:
        every = {at: [] if at in cleared else self._problems(at, calls[at], target) for at in calls}
        found = replace(
            found,
            judged=tuple(at for at in every if every[at] is not None),
            unjudged=tuple(at for at in every if every[at] is None),
            problems=tuple(each for own in every.values() for each in own or ()),
        )
        slight = {each.id for each in self._inspector.ledger.entries if each.kind == "accuracy"}
        return with_notes(found, self._sites, slight)

    def _problems(self, index: int, calls: SiteCases, target: Target) -> list[Problem] | None:
        """None if the site cannot be judged."""
        if calls.variant is None or not calls.cases or self._sites[index].skipped:
            return None
        try:
            judged = self._judge.judge(index, calls, calls.variant, target)
        except ValueError as error:
            self._sites[index] = replace(calls.site, skipped=str(error), outside_domain=True)
            return None
        self._findings.results += judged.results
        return judged.problems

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


def _worst(by_example: Sequence[Configuration]) -> Configuration:
    at, found = min(enumerate(by_example), key=lambda pair: _WORST_FIRST.index(pair[1].outcome))
    is_named = len(by_example) > 1 and found.outcome != SOUND
    return replace(found, example=at + 1) if is_named else found


def _concluded(found: Configuration, sites: Sequence[Site]) -> Configuration:
    if found.does_not_run or found.outcome == "wrong":
        return found
    is_wrong = any(not each.is_note for each in found.problems)
    if is_wrong or any(each.verdict == "wrong" for each in found.measurements):
        return replace(found, outcome="wrong")
    has_evidence = found.is_measured or any(sites[index].arithmetic for index in found.judged)
    return found if has_evidence else found.lacking("no call and no output gave any evidence")
