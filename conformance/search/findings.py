"""From what a job's programs showed to findings: shrunk, blamed, and beside the others' answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import EAGER, ORT
from conformance.core.case import Case
from conformance.core.outcome import FATAL, OVERRUNS
from conformance.core.variant import Variant
from conformance.ledger.matching import Ledger
from conformance.search.blame import second_opinions, traced_blame
from conformance.search.describing import evidence, reply
from conformance.search.judged import JudgedCase, Subject
from conformance.search.shrink import shrunk_across_variants
from conformance.search.totals import ProgramTotals, Sighting, Symptom
from conformance.workers.pool import Built
from reports.format.blame import Blame
from reports.format.results import Evidence, Finding


@dataclass(frozen=True)
class Findings:
    """One fault shows in many programs, and a report keeps only its smallest and worst inputs. So
    what has been `found` before is shrunk for less long, and not described again if it is known.
    """

    ledger: Ledger
    shrink_seconds: float
    replay_options: tuple[str, ...]
    settled: Mapping[str, Finding] = field(default_factory=dict)  # Their evidence and blame stand.
    found: dict[str, Finding] = field(default_factory=dict)

    def of(self, subjects: Sequence[Subject], all_totals: Sequence[ProgramTotals]) -> list[Finding]:
        op = subjects[0].program.variant.op.name
        # A run takes one op after another, and a worst case can be large.
        for id in [id for id, finding in self.found.items() if finding.op != op]:
            del self.found[id]
        return [
            self._finding(subject, subjects, *key, symptom)
            for subject, totals in zip(subjects, all_totals, strict=True)
            for key, symptom in totals.symptoms.items()
        ]

    def _finding(
        self,
        subject: Subject,
        subjects: Sequence[Subject],
        name: str,
        entry: str | None,
        symptom: Symptom,
    ) -> Finding:
        variant, target = subject.program.variant, subject.program.target
        id = "-".join(
            [variant.op.name, target.backend.name, variant.dtype, name, *filter(None, [entry])]
        )
        flags = target.backend.runtime.setup.flags
        at_fault: Blame | None
        before = self.settled.get(id) or self.found.get(id)
        # In place of a doubtful overrun, show a case that is sure to overrun.
        if before and (id in self.settled or symptom.smallest.judged.outcome.doubtful):
            smallest, worst, at_fault = before.smallest, before.worst, before.at_fault
        elif entry:
            smallest, worst, at_fault = *_known(subject, symptom, before), None
        else:
            seconds = self.shrink_seconds / (10 if id in self.found else 1)
            smallest, worst, at_fault = _new(subject, subjects, symptom, seconds, self.ledger)
        self.found[id] = Finding(
            id=id,
            op=variant.op.name,
            backend=target.backend.name,
            dtype=variant.dtype,
            symptom=name,
            entry=entry,
            count=symptom.count,
            opsets=(target.opset,) if target.opset else (),
            smallest=smallest,
            worst=worst,
            blame=at_fault.sentence if at_fault else "",
            at_fault=at_fault,
            stages=(symptom.smallest.judged.stage,),
            options=(*self.replay_options, *map("=".join, flags.items())),
            selector=target.backend.selector if target.backend.runtime.module else "",
        )
        return self.found[id]


def _known(subject: Subject, symptom: Symptom, before: Finding | None) -> tuple[Evidence, Evidence]:
    least, most = symptom.smallest, symptom.worst
    if before and before.smallest.size <= least.size:
        smallest = before.smallest
    else:
        smallest = _with_replies(subject, least, _nearest(least.others, subject.program.target))
    if before and (before.worst.share or 0.0, -before.worst.size) >= (most.share, -most.size):
        return smallest, before.worst
    return smallest, evidence(subject.program, most.judged, most.divergence)


def _new(
    subject: Subject, subjects: Sequence[Subject], symptom: Symptom, seconds: float, ledger: Ledger
) -> tuple[Evidence, Evidence, Blame]:
    first = subject
    subject, least = _shrunk(first, symptom.smallest, seconds, ledger)
    if subject is not first:  # The others need new programs for this input too.
        variant = subject.program.variant
        subjects = [subject if s is first else _rebuilt(s, variant, ledger) for s in subjects]
    judged_cases = {
        other.program.target: least.judged if other is subject else other.judged(least.judged.truth)
        for other in subjects
        if other is subject or least.divergence.symptom not in FATAL
    }
    statuses = {target: judged.status for target, judged in judged_cases.items()}
    runtime = subject.program.target.backend.runtime
    if runtime.on_request or not runtime.setup.is_cpu:  # Such a run often has no other backend.
        quick = (*EAGER.backends, *ORT.backends)
        statuses |= second_opinions(subject, least.judged.truth, ledger, quick)
    shown_by, most = (
        (first, symptom.worst) if symptom.worst.share >= least.share else (subject, least)
    )
    return (
        _with_replies(subject, least, judged_cases),
        evidence(shown_by.program, most.judged, most.divergence),
        traced_blame(subject, least.judged.truth, least.divergence, statuses),
    )


def _with_replies(
    subject: Subject, seen: Sighting, judged_cases: Mapping[Target, JudgedCase]
) -> Evidence:
    found = evidence(subject.program, seen.judged, seen.divergence)
    replies = (
        reply(target, judged, seen.divergence, found.at) for target, judged in judged_cases.items()
    )
    return replace(found, replies=tuple(replies))


def _nearest(judged_cases: Mapping[Target, JudgedCase], own: Target) -> dict[Target, JudgedCase]:
    """For each backend, its verdict at the opset nearest to that of the finding."""
    by_distance = sorted(judged_cases, key=lambda t: abs((t.opset or 0) - (own.opset or 0)))
    chosen = {target.backend.name: target for target in reversed(by_distance)}
    return {target: judged for target, judged in judged_cases.items() if target in chosen.values()}


def _rebuilt(subject: Subject, variant: Variant, ledger: Ledger) -> Subject:
    return Subject.of(Program(variant, subject.program.target), subject.pool, ledger)


def _shrunk(
    subject: Subject, sighting: Sighting, seconds: float, ledger: Ledger
) -> tuple[Subject, Sighting]:
    """A smaller case with the same symptom, which the ledger does not explain either, and the
    program that shows it.
    """
    symptom, best = sighting.divergence.symptom, (subject, sighting)
    if symptom in OVERRUNS or not isinstance(subject.built, Built):
        return best
    subjects = {subject.program.variant.id: subject}

    def fails_as(variant: Variant, case: Case) -> bool:
        nonlocal best
        try:
            truth = subject.truth(case)
        except ValueError:  # The cut left the op's domain.
            return False
        if variant.id not in subjects:
            subjects[variant.id] = _rebuilt(subject, variant, ledger)
        tried = subjects[variant.id]
        if not isinstance(tried.built, Built) or tried.ledger.foreseen_crash(case):
            return False
        judged = tried.judged(truth)
        if divergence := judged.new(symptom):
            best = tried, Sighting(judged, divergence, judged.share(divergence))
        return divergence is not None

    shrunk_across_variants(sighting.judged.truth.case, subject.program.variant, fails_as, seconds)
    return best
