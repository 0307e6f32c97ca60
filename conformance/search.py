"""Runs a job: one stream of cases over each of its programs, then shrinks what is new.

The search never stops at a divergence, so that a common symptom cannot hide a rare one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from conformance.blame import blame
from conformance.case import Case
from conformance.environment import known
from conformance.evidence import evidence, reply
from conformance.inputs.build import example_case
from conformance.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.outcome import FATAL
from conformance.program import Program, Target, Variant
from conformance.shrink import shrunk
from conformance.tally import Sighting, Symptom, Tally
from conformance.trial import Subject, Trial
from conformance.workers.pool import Batch, Built, Pool
from reports.merge import merged
from reports.results import Finding, Results, Run

_BATCH_CASES = 32
_BATCH_ELEMENTS = 500_000
_MOST_CRASHES = 3  # For each program. Every crash costs a new worker.
_OVERRUNS = ("timeout", "memory")  # Too dear to meet twice in a program, or to shrink.


@dataclass(frozen=True)
class Search:
    pool: Pool
    ledger: Ledger
    shrink_seconds: float = 3.0
    replay_options: tuple[str, ...] = ()
    shrunk_before: set[str] = field(default_factory=set)

    def run(
        self,
        variant: Variant,
        targets: Sequence[Target],
        cases: Iterable[Case],
        foresee: bool = True,
    ) -> Results:
        """With `foresee`, a case that the ledger says would crash is excused without being run."""
        self.pool.release()
        before = self.pool.build_seconds
        subjects = [
            Subject.of(Program(variant, target), self.pool, self.ledger) for target in targets
        ]
        tallies = [Tally(subject.program) for subject in subjects]
        live = []
        for subject, tally in zip(subjects, tallies, strict=True):
            if isinstance(subject.built, Built):
                live.append((subject, subject.built, tally))
            else:
                tally.add(subject.trial(example_case(variant)), ran=False)
        kinds: Counter[str] = Counter()
        for batch in _batches(cases) if live else ():
            truths = [Truth.of(case) for case in batch.cases]
            kinds.update(kind for case in batch.cases for kind in case.kinds)
            live = [
                item
                for item in live
                if _examine(*item, batch, _survivable(*item, truths) if foresee else truths)
            ]
        entries = {entry for tally in tallies for entry in tally.entries}
        results = Results(
            run=Run(build_seconds=self.pool.build_seconds - before),
            cells=tuple(tally.cell() for tally in tallies),
            findings=tuple(
                _finding(self, subject, subjects, *key, symptom)
                for subject, tally in zip(subjects, tallies, strict=True)
                for key, symptom in tally.symptoms.items()
            ),
            ledger=tuple(known(entry) for entry in self.ledger.entries if entry.id in entries),
            errors=tuple(errors for tally in tallies for errors in tally.errors),
            kinds={variant.op: dict(kinds)},
        )
        return merged([results])


def _batches(cases: Iterable[Case]) -> Iterator[Batch]:
    found: list[Case] = []
    for case in cases:
        found.append(case)
        if len(found) == _BATCH_CASES or sum(c.size for c in found) > _BATCH_ELEMENTS:
            yield Batch(found)
            found = []
    if found:
        yield Batch(found)


def _survivable(subject: Subject, built: Built, tally: Tally, truths: list[Truth]) -> list[Truth]:
    entries = [subject.ledger.foreseen_crash(truth.case) for truth in truths]
    for entry in filter(None, entries):
        tally.statuses["known"] += 1
        tally.entries.add(entry.id)
    return [truth for truth, entry in zip(truths, entries, strict=True) if not entry]


def _examine(
    subject: Subject, built: Built, tally: Tally, batch: Batch, pending: list[Truth]
) -> bool:
    """Runs cases of a batch on one program, and says whether the program should get another."""
    while pending:
        part = (
            batch if len(pending) == len(batch.cases) else Batch([truth.case for truth in pending])
        )
        outcomes = subject.pool.run(built, part)
        trials = [Trial.of(*pair, subject.ledger) for pair in zip(pending, outcomes, strict=False)]
        for trial in trials:
            tally.add(trial)
        tally.measure(trials)
        pending = pending[len(trials) :]
        crashes = tally.symptoms.get(("crash", None))
        overran = any(symptom in _OVERRUNS for symptom, _ in tally.symptoms)
        if overran or (crashes and crashes.count >= _MOST_CRASHES):
            return False
    return True


def _finding(
    search: Search,
    subject: Subject,
    subjects: Sequence[Subject],
    name: str,
    entry: str | None,
    symptom: Symptom,
) -> Finding:
    program, target = subject.program, subject.program.target
    variant = program.variant
    id = "-".join([variant.op, target.backend.name, variant.dtype, name, *filter(None, [entry])])
    # One fault shows in many programs, and the report keeps only the smallest input of them all.
    seconds = search.shrink_seconds / (10 if id in search.shrunk_before else 1)
    search.shrunk_before.add(id)
    least = symptom.smallest if entry else _shrunk(subject, symptom.smallest, seconds)
    smallest = evidence(program, least.trial, least.divergence)
    worst = symptom.worst if symptom.worst.share >= least.share else least
    at_fault = ""
    if not entry:
        trials = {
            s.program.target: least.trial if s is subject else s.trial(least.trial.truth)
            for s in subjects
            if s is subject or name not in FATAL
        }
        replies = tuple(
            reply(t, trial, least.divergence, smallest.at) for t, trial in trials.items()
        )
        smallest = replace(smallest, replies=replies)
        at_fault = blame(target, {t: trial.status for t, trial in trials.items()})
    return Finding(
        id=id,
        op=variant.op,
        backend=target.backend.name,
        dtype=variant.dtype,
        symptom=name,
        entry=entry,
        count=symptom.count,
        opsets=(target.opset,) if target.opset else (),
        smallest=smallest,
        worst=smallest if worst is least else evidence(program, worst.trial, worst.divergence),
        blame=at_fault,
        options=search.replay_options,
        selector=target.backend.selector if target.backend.module else "",
    )


def _shrunk(subject: Subject, sighting: Sighting, seconds: float) -> Sighting:
    """A smaller case with the same symptom, which the ledger does not explain either."""
    symptom, best = sighting.divergence.symptom, sighting
    if symptom in _OVERRUNS or not isinstance(subject.built, Built):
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
            best = Sighting(trial, divergence, trial.worst_element(divergence)[1] or 0.0)
        return divergence is not None

    shrunk(sighting.trial.truth.case, subject.program.variant, still_fails, seconds)
    return best
