"""Runs a job: one stream of cases over each of its programs, then shrinks what is new.

The search never stops at a divergence, so that a common symptom cannot hide a rare one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.variant import Variant
from conformance.inputs.build import example_case
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.ledger.sightings import known
from conformance.search.batch_run import BatchRun
from conformance.search.findings import Findings
from conformance.search.judged import Subject
from conformance.search.totals import ProgramTotals
from conformance.workers.pool import Built, Pool
from reports.format.merge import merged
from reports.format.results import Finding, Results, Run

_BATCH_CASES = 128
_BATCH_ELEMENTS = 150_000


@dataclass(frozen=True)
class Search:
    pool: Pool
    ledger: Ledger
    shrink_seconds: float = 3.0
    replay_options: tuple[str, ...] = ()
    settled: Mapping[str, Finding] = field(default_factory=dict)

    @cached_property
    def _findings(self) -> Findings:
        return Findings(self.ledger, self.shrink_seconds, self.replay_options, self.settled)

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
        all_totals = [ProgramTotals(subject.program, subject.built) for subject in subjects]
        pairs = list(zip(subjects, all_totals, strict=True))
        live = [(s, s.built, totals) for s, totals in pairs if isinstance(s.built, Built)]
        if unbuilt := [pair for pair in pairs if not isinstance(pair[0].built, Built)]:
            example = Truth.of(example_case(variant))
            for subject, totals in unbuilt:
                totals.add(subject.judged(example), {}, ran=False)
        kinds: Counter[str] = Counter()
        batches = _batches(cases)
        while live and (batch := next(batches, None)):
            kinds.update(kind for case in batch for kind in case.kinds)
            batch_run = BatchRun(batch, foresee, targets[0].backend.runtime.setup.precision)
            live = [item for item in live if batch_run.run_on(*item)]
        entries = {entry for totals in all_totals for entry in totals.entries}
        results = Results(
            run=Run(build_seconds=self.pool.build_seconds - before),
            cells=tuple(totals.cell() for totals in all_totals),
            findings=tuple(self._findings.of(subjects, all_totals)),
            ledger=tuple(known(entry) for entry in self.ledger.entries if entry.id in entries),
            errors=tuple(totals.errors for totals in all_totals if totals.errors),
            problems=tuple(
                f"{variant.id} on {t.program.target}: {t.problem}" for t in all_totals if t.problem
            ),
            kinds={variant.op.name: dict(kinds)},
        )
        return merged([results])


def _batches(cases: Iterable[Case]) -> Iterator[list[Case]]:
    found: list[Case] = []
    size = 0
    for case in cases:
        found.append(case)
        size += case.size
        if len(found) == _BATCH_CASES or size > _BATCH_ELEMENTS:
            yield found
            found, size = [], 0
    if found:
        yield found
