"""Runs a request's input through the suite, to learn what diverges, where, and whose fault it is."""

from dataclasses import dataclass

from conformance import backends, ops
from conformance.backends.stages import StageError
from conformance.blame import blame
from conformance.errors import UsageError
from conformance.judge import Divergence, Truth
from conformance.ledger.entries import Entry
from conformance.program import Program, Target
from conformance.repro.request import Request
from conformance.trial import Subject, Trial
from conformance.workers.pool import Built, Pool

Part = tuple[Divergence, Entry | None]


@dataclass(frozen=True)
class Diagnosis:
    """`divergence` is None where the input conforms. `builds` is false if it never got to run."""

    request: Request
    program: Program
    trial: Trial
    model: bytes | None
    builds: bool
    divergence: Divergence | None = None
    entry: Entry | None = None
    component: str = ""

    @property
    def is_as_asked(self) -> bool:
        """False where the input shows only some other divergence than the one asked for."""
        return not self.divergence or _fit(self.request, (self.divergence, self.entry))[0]

    @property
    def shows_export(self) -> bool:
        """Whether the script must export the model itself, for a fixed exporter to change it."""
        backend = self.program.target.backend
        name = self.component.partition(", since")[0]
        runtimes = ("onnxruntime", "TVM", backend.name.removesuffix(f"-{backend.source}"))
        blames_runtime = name.lower().startswith(tuple(each.lower() for each in runtimes))
        exported = backend.source in ("dynamo", "torchscript")
        return exported and (self.model is None or not blames_runtime)


def diagnose(request: Request, pool: Pool) -> Diagnosis:
    case, ledger = request.case, request.settings.ledger()
    program = Program(ops.get(case.op).variant_of(case), request.target)
    subject = Subject.of(program, pool, ledger)
    trial = subject.trial(case)
    if trial.gap:
        raise UsageError(f"{request.target} cannot run this input: {trial.gap.message}")
    try:
        model = pool.model(program)
    except StageError as error:
        if request.target.backend.source == "graph":
            raise UsageError(f"no ONNX graph can be built for this: {error.message}") from None
        model = None
    seen = (request, program, trial, model, isinstance(subject.built, Built))
    if not trial.parts:
        return Diagnosis(*seen)
    divergence, entry = max(trial.parts, key=lambda part: _fit(request, part))
    component = entry.component if entry else _blame(request, subject, trial.truth)
    return Diagnosis(*seen, divergence, entry, component)


def _fit(request: Request, part: Part) -> tuple[bool, bool, bool]:
    """Whether it is the divergence asked for, then how to rank those that are."""
    divergence, entry = part
    same_entry = (entry.id if entry else None) == request.entry
    same_symptom = divergence.symptom in request.symptoms
    if request.entry and entry:
        return same_entry, same_symptom, same_entry
    return same_symptom or not request.symptoms, same_entry, same_symptom


def _blame(request: Request, subject: Subject, truth: Truth) -> str:
    """Asks the other runtimes about the same graph, and eager about the same form."""
    target = request.target
    source, names = target.backend.source, []
    if source:
        names += [f"ort-{source}", f"tvm-{source}"]
    if source in ("dynamo", "torchscript") or target.backend.runtime == "exported":
        names.append("torch")
    statuses = {}
    for backend in (backends.BACKENDS[name] for name in names):
        if backend != target.backend and not backends.missing_libraries(backend):
            peer = Target(backend, target.opset if backend.has_opset else None)
            program = Program(subject.program.variant, peer)
            other = Subject.of(program, subject.pool, request.settings.ledger())
            statuses[peer] = other.trial(truth).status
    return blame(target, statuses)
