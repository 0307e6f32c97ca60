"""Says which component a new divergence points to, from the other backends' answers to its input."""

from collections.abc import Iterable, Mapping

from conformance.backends.program import Program
from conformance.backends.records import Backend, Target
from conformance.backends.registry import ORT
from conformance.backends.stages import INVALID
from conformance.core.outcome import FATAL
from conformance.judging.judge import Divergence, Truth
from conformance.ledger.matching import Ledger
from conformance.search.judged import Subject
from conformance.search.reduction import guilty_node
from reports.format.blame import Blame
from reports.format.results import Status
from reports.format.setup import CPU


def second_opinions(
    subject: Subject, truth: Truth, ledger: Ledger, others: Iterable[Backend]
) -> dict[Target, Status]:
    """Asks those that can run the same graph, or that say what the same form means."""
    target, found = subject.program.target, {}
    own = target.backend
    for other in others:
        same_graph = own.has_opset and other.source == own.source
        is_itself = other.name == own.name and own.runtime.setup.is_cpu
        if (same_graph or _is_baseline_of(own, other)) and not (is_itself or other.lacks):
            program = Program(subject.program.variant, other.at(target.opset))
            found[program.target] = Subject.of(program, subject.pool, ledger).judged(truth).status
    return found


def _is_baseline_of(backend: Backend, other: Backend) -> bool:
    return other.runtime.baseline and other.source.language == backend.source.language


def traced_blame(
    subject: Subject, truth: Truth, divergence: Divergence, statuses: Mapping[Target, Status]
) -> Blame:
    """What `blame` finds, but it reduces the graph to one node before it gives up."""
    target = subject.program.target
    if divergence.symptom == INVALID:
        return Blame(target.backend.source.component, "invalid")
    if _goes_away_unoptimised(subject, truth, divergence):
        return Blame(_runner(target.backend), "optimiser")
    found = blame(target, statuses)
    reducible = found.grounds == "no peer" and divergence.symptom not in ("exception", *FATAL)
    if reducible and (node := guilty_node(subject, truth, divergence)):
        return Blame(_runner(target.backend), "one node", (node,))
    return found


def _goes_away_unoptimised(subject: Subject, truth: Truth, divergence: Divergence) -> bool:
    if not subject.program.target.backend.runtime.rewrites:
        return False
    judged = subject.unoptimised().judged(truth)
    return judged.status in ("pass", "known") and not judged.new(divergence.symptom)


def blame(target: Target, statuses: Mapping[Target, Status]) -> Blame:
    """A runtime is blamed only if another ran the same graph correctly."""
    backend, source = target.backend, target.backend.source
    ran = {
        t: s in ("fail", "known")
        for t, s in statuses.items()
        if s not in ("unsupported", "error") and t != target
    }
    baselines = {
        t.backend: wrong for t, wrong in ran.items() if _is_baseline_of(backend, t.backend)
    }
    inherited = [Blame(_runner(b), "baseline wrong") for b, wrong in baselines.items() if wrong]
    if not source.exporter:
        if not source.traces:
            return Blame(_runner(backend))
        if not baselines:
            return Blame("", "no baseline")
        return inherited[0] if inherited else Blame(_runner(backend), "baseline right")
    peers = {
        _runner(t.backend): wrong
        for t, wrong in ran.items()
        if (t.backend.source, t.opset) == (source, target.opset)
    }
    if right := [name for name, wrong in peers.items() if not wrong]:
        return Blame(_runner(backend), "runs elsewhere", (right[0],))
    if not peers:
        return Blame("", "no peer", (ORT.name,) if backend.runtime.module else ())
    return inherited[0] if inherited else Blame(source.component, "wrong elsewhere", tuple(peers))


def _runner(backend: Backend) -> str:
    setup = backend.runtime.setup
    place = "" if setup.is_cpu else f" on {setup.provider if setup.device == CPU else setup.device}"
    return (backend.runtime.component or backend.name) + place
