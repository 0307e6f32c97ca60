"""Runs a job: one stream of cases over each of its programs, then shrinks what is new.

The search never stops at a divergence, so that a common symptom cannot hide a rare one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from conformance.case import Case
from conformance.environment import known
from conformance.examination import Examination
from conformance.findings import Findings
from conformance.inputs.build import example_case
from conformance.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.program import Program, Target, Variant
from conformance.tally import Tally
from conformance.trial import Subject
from conformance.workers.pool import Batch, Built, Pool
from reports.merge import merged
from reports.results import Results, Run

_BATCH_CASES = 128
_BATCH_ELEMENTS = 500_000


@dataclass(frozen=True)
class Search:
    pool: Pool
    ledger: Ledger
    shrink_seconds: float = 3.0
    replay_options: tuple[str, ...] = ()

    @cached_property
    def _findings(self) -> Findings:
        return Findings(self.shrink_seconds, self.replay_options)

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
        pairs = list(zip(subjects, tallies, strict=True))
        live = [(s, s.built, tally) for s, tally in pairs if isinstance(s.built, Built)]
        if unbuilt := [pair for pair in pairs if not isinstance(pair[0].built, Built)]:
            example = Truth.of(example_case(variant))
            for subject, tally in unbuilt:
                tally.add(subject.trial(example), {}, ran=False)
        kinds: Counter[str] = Counter()
        batches = _batches(cases)
        while live and (batch := next(batches, None)):
            kinds.update(kind for case in batch.cases for kind in case.kinds)
            examination = Examination(batch, foresee)
            live = [item for item in live if examination.examine(*item)]
        entries = {entry for tally in tallies for entry in tally.entries}
        results = Results(
            run=Run(build_seconds=self.pool.build_seconds - before),
            cells=tuple(tally.cell() for tally in tallies),
            findings=tuple(self._findings.of(subjects, tallies)),
            ledger=tuple(known(entry) for entry in self.ledger.entries if entry.id in entries),
            errors=tuple(tally.errors for tally in tallies if tally.errors),
            kinds={variant.op: dict(kinds)},
        )
        return merged([results])


def _batches(cases: Iterable[Case]) -> Iterator[Batch]:
    found: list[Case] = []
    size = 0
    for case in cases:
        found.append(case)
        size += case.size
        if len(found) == _BATCH_CASES or size > _BATCH_ELEMENTS:
            yield Batch(found)
            found, size = [], 0
    if found:
        yield Batch(found)
