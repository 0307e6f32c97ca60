"""From what a job's programs showed to findings: shrunk, blamed, and beside the others' answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.blame import blame
from conformance.case import Case
from conformance.evidence import evidence, reply
from conformance.examination import OVERRUNS
from conformance.judge import Truth
from conformance.outcome import FATAL
from conformance.program import Target
from conformance.shrink import shrunk
from conformance.tally import Sighting, Symptom, Tally
from conformance.trial import Subject, Trial
from conformance.workers.pool import Built
from reports.results import Evidence, Finding


@dataclass(frozen=True)
class Findings:
    """One fault shows in many programs, and a report keeps only its smallest and worst inputs. So
    what has been `found` before is shrunk for less long, and not described again if it is known.
    """

    shrink_seconds: float
    replay_options: tuple[str, ...]
    found: dict[str, Finding] = field(default_factory=dict)

    def of(self, subjects: Sequence[Subject], tallies: Sequence[Tally]) -> list[Finding]:
        return [
            self._finding(subject, subjects, *key, symptom)
            for subject, tally in zip(subjects, tallies, strict=True)
            for key, symptom in tally.symptoms.items()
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
            [variant.op, target.backend.name, variant.dtype, name, *filter(None, [entry])]
        )
        if entry:
            smallest, worst, at_fault = *_known(subject, symptom, self.found.get(id)), ""
        else:
            seconds = self.shrink_seconds / (10 if id in self.found else 1)
            smallest, worst, at_fault = _new(subject, subjects, symptom, seconds)
        self.found[id] = Finding(
            id=id,
            op=variant.op,
            backend=target.backend.name,
            dtype=variant.dtype,
            symptom=name,
            entry=entry,
            count=symptom.count,
            opsets=(target.opset,) if target.opset else (),
            smallest=smallest,
            worst=worst,
            blame=at_fault,
            options=self.replay_options,
            selector=target.backend.selector if target.backend.module else "",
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
    return smallest, evidence(subject.program, most.trial, most.divergence)


def _new(
    subject: Subject, subjects: Sequence[Subject], symptom: Symptom, seconds: float
) -> tuple[Evidence, Evidence, str]:
    least = _shrunk(subject, symptom.smallest, seconds)
    trials = {
        other.program.target: least.trial if other is subject else other.trial(least.trial.truth)
        for other in subjects
        if other is subject or least.divergence.symptom not in FATAL
    }
    most = symptom.worst if symptom.worst.share >= least.share else least
    return (
        _with_replies(subject, least, trials),
        evidence(subject.program, most.trial, most.divergence),
        blame(subject.program.target, {target: trial.status for target, trial in trials.items()}),
    )


def _with_replies(subject: Subject, seen: Sighting, trials: Mapping[Target, Trial]) -> Evidence:
    found = evidence(subject.program, seen.trial, seen.divergence)
    replies = (reply(target, trial, seen.divergence, found.at) for target, trial in trials.items())
    return replace(found, replies=tuple(replies))


def _nearest(trials: Mapping[Target, Trial], own: Target) -> dict[Target, Trial]:
    """For each backend, its trial at the opset nearest to that of the finding."""
    by_distance = sorted(trials, key=lambda t: abs((t.opset or 0) - (own.opset or 0)))
    chosen = {target.backend.name: target for target in reversed(by_distance)}
    return {target: trial for target, trial in trials.items() if target in chosen.values()}


def _shrunk(subject: Subject, sighting: Sighting, seconds: float) -> Sighting:
    """A smaller case with the same symptom, which the ledger does not explain either."""
    symptom, best = sighting.divergence.symptom, sighting
    if symptom in OVERRUNS or not isinstance(subject.built, Built):
        return sighting

    def still_fails(case: Case) -> bool:
        nonlocal best
        try:
            truth = Truth.of(case)
        except ValueError:  # The cut left the op's domain.
            return False
        if subject.ledger.foreseen_crash(case):
            return False
        trial = subject.trial(truth)
        if divergence := trial.new(symptom):
            best = Sighting(trial, divergence, trial.share(divergence))
        return divergence is not None

    shrunk(sighting.trial.truth.case, subject.program.variant, still_fails, seconds)
    return best
