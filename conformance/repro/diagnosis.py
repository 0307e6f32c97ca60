"""Runs a request's input through the suite, to learn what diverges, where, and whose fault it is."""

from dataclasses import dataclass

from conformance.backends.program import Program
from conformance.backends.registry import GRAPH
from conformance.backends.stages import StageError
from conformance.core.errors import UsageError
from conformance.judging.judge import Divergence, Truth
from conformance.ledger.entries import Entry
from conformance.repro.request import Request
from conformance.search.blame import second_opinions, traced_blame
from conformance.search.judged import JudgedCase, Subject
from conformance.workers.pool import Built, Pool
from reports.format.blame import Blame

Part = tuple[Divergence, Entry | None]
_WITH_CONSTANTS = "conformance.backends.onnx.constants:with_constants"


@dataclass(frozen=True)
class Diagnosis:
    """`divergence` is None where the input conforms. `builds` is false if it never got to run."""

    request: Request
    program: Program
    judged: JudgedCase
    model: bytes | None
    builds: bool
    divergence: Divergence | None = None
    entry: Entry | None = None
    blame: Blame | None = None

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
        backend = self.program.target.backend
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
    seen = (request, program, judged, model, isinstance(subject.built, Built))
    if not judged.parts:
        return Diagnosis(*seen)
    divergence, entry = max(judged.parts, key=lambda part: _fit(request, part))
    return Diagnosis(
        *seen,
        divergence,
        entry,
        None if entry else _blame(request, subject, judged.truth, divergence),
    )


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
