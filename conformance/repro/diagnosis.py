"""Runs a request's input through the suite, to learn what diverges, where, and whose fault it is."""

from dataclasses import dataclass, replace

from conformance.backends.program import Program
from conformance.backends.registry import GRAPH
from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.core.graph_case import GraphCase
from conformance.graphs.causes import Cause, Examiner
from conformance.graphs.given import expectation_for
from conformance.graphs.tally import cell_of
from conformance.graphs.trials import Trial, language_of
from conformance.judging.judge import Divergence, Truth
from conformance.ledger.entries import Entry
from conformance.repro.request import Request
from conformance.search.blame import second_opinions, traced_blame
from conformance.search.judged import JudgedCase, Subject
from conformance.workers.pool import Built, Pool
from reports.format.blame import Blame
from reports.format.symptoms import WRONG_VALUES

Part = tuple[Divergence, Entry | None]
_WITH_CONSTANTS = "conformance.backends.onnx.constants:with_constants"


@dataclass(frozen=True)
class Diagnosis:
    """`divergence` is None where the input conforms. `builds` is false if it never got to run.

    A graph has a `trial`, which is of the fewest nodes that show the divergence.
    """

    request: Request
    judged: JudgedCase
    model: bytes | None
    builds: bool
    divergence: Divergence | None = None
    entry: Entry | None = None
    blame: Blame | None = None
    trial: Trial | None = None

    @property
    def rewrite(self) -> str:
        return Cause(self.trial, blame=self.blame).rewrite if self.trial else ""

    @property
    def component(self) -> str:
        return self.entry.component if self.entry else self.blame.sentence if self.blame else ""

    @property
    def is_as_asked(self) -> bool:
        """False where the input shows only some other divergence than the one asked for."""
        return not self.divergence or _fit(self.request, (self.divergence, self.entry))[0]

    @property
    def shows_export(self) -> bool:
        """Whether the script must export the model itself, for a fixed exporter to change it."""
        backend = self.request.target.backend
        if self.entry:  # A ledger names its component in words of its own.
            runtime = backend.runtime.component or backend.runtime.name
            blames_runtime = self.entry.component.lower().startswith(runtime.lower())
        else:
            blames_runtime = self.blame is not None and self.blame.grounds in (
                "runs elsewhere",
                "one node",
            )
        return backend.takes_models and (self.model is None or not blames_runtime)


def diagnose(request: Request, pool: Pool) -> Diagnosis:
    case, ledger = request.case, request.settings.ledger()
    if isinstance(case, GraphCase):
        return _of_graph(request, case, pool)
    program = Program(case.variant(), request.target)
    subject = Subject.of(program, pool, ledger)
    judged = subject.judged(case)
    if judged.status == "error":
        raise RuntimeError(judged.outcome.message)
    if judged.gap:
        raise UsageError(f"{request.target} cannot run this input: {judged.gap.message}")
    try:
        model = pool.model(program)
    except StageError as error:
        if not request.target.backend.source.traces:
            raise UsageError(f"no ONNX graph can be built for this: {error.message}") from None
        model = None
    if model and request.target.backend.takes_constants and (names := case.operands.constants):
        model = pool.call(GRAPH.worker, _WITH_CONSTANTS, model, case.inputs, names)
    seen = (request, judged, model, isinstance(subject.built, Built))
    if not judged.parts:
        return Diagnosis(*seen)
    divergence, entry = max(judged.parts, key=lambda part: _fit(request, part))
    return Diagnosis(
        *seen,
        divergence,
        entry,
        None if entry else _blame(request, subject, judged.truth, divergence),
    )


def _of_graph(request: Request, case: GraphCase, pool: Pool) -> Diagnosis:
    language, settings = language_of(case.language), request.settings
    examiner = Examiner(language, request.target.backend, pool, settings.ledger())
    trial = examiner.tried(expectation_for(case, settings.precision, pool))
    # A witness is taken as it stands, as in a run.
    witnessed = request.entry and trial.symptom and examiner.explained(trial)
    causes = [witnessed] if witnessed else [*examiner.causes(trial)] if trial.symptom else []
    if (cell := cell_of(trial, causes)).status == "error":
        raise RuntimeError(trial.outcome.message)
    if cell.gaps:
        raise UsageError(f"{trial.target} cannot take this graph: {cell.gaps[0].message}")
    if cell.unjudged:
        raise UsageError(
            f"{trial.target} writes {', '.join(cell.unjudged)}, which cannot be judged"
        )
    symptoms = request.symptoms + WRONG_VALUES * bool({*request.symptoms} & {*WRONG_VALUES})
    request = replace(request, target=trial.target, symptoms=symptoms)
    if not causes:
        return Diagnosis(request, trial.judged, None, True, trial=trial)
    cause = max(
        (each for each in causes if not each.gap),
        key=lambda each: _fit(request, (each.trial.verdict.divergences[0], each.entry)),
    )
    least, blame = cause.trial, cause.blame or language.blamed(cause.trial, pool)
    # A graph is loaded and run in one step, so a fault may have come from either.
    seen = (request, least.judged, None, not least.outcome.fault)
    return Diagnosis(*seen, least.verdict.divergences[0], cause.entry, blame, least)


def _fit(request: Request, part: Part) -> tuple[bool, bool, bool]:
    """Whether it is the divergence asked for, then how to rank those that are."""
    divergence, entry = part
    same_entry = (entry.id if entry else None) == request.entry
    same_symptom = divergence.symptom in request.symptoms
    if request.entry and entry:
        return same_entry, same_symptom, same_entry
    return same_symptom or not request.symptoms, same_entry, same_symptom


def _blame(request: Request, subject: Subject, truth: Truth, divergence: Divergence) -> Blame:
    every, ledger = request.settings.registry.backends.values(), request.settings.ledger()
    usual = (backend for backend in every if not backend.runtime.on_request)
    return traced_blame(subject, truth, divergence, second_opinions(subject, truth, ledger, usual))
