"""Runs one batch of cases on each of a job's programs."""

from collections.abc import Mapping, Sequence

from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.judging.batch import Expected
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.search.error_summary import Summaries
from conformance.search.judged import JudgedCase, Subject
from conformance.search.totals import ProgramTotals
from conformance.workers.pool import Batch, Built
from conformance.workers.running import ends_its_worker
from reports.format.results import Errors

_MOST_CRASHES = 3  # For each program. Every crash costs a new worker.


class BatchRun:
    """Every program is run on every case. Many give the same bits, which are then judged once."""

    def __init__(self, cases: Sequence[Case], foresee: bool, precision: str) -> None:
        self._batch, self._foresee = Batch([case.operands for case in cases]), foresee
        self._truths = [Truth.under(precision, case) for case in cases]
        self._expected = Expected.of(self._truths)
        self._summaries = Summaries(self._expected)
        self._by_target: list[dict[Target, JudgedCase]] = [{} for _ in cases]
        self._passes: dict[tuple[int, Outcome], JudgedCase] = {}
        self._others: dict[tuple[int, Outcome, str], JudgedCase] = {}
        self._errors: dict[tuple[tuple[int, Outcome], ...], Errors | None] = {}

    def run_on(self, subject: Subject, built: Built, totals: ProgramTotals) -> bool:
        """Says whether the program should get another batch."""
        pending, lost_devices = self._survivable(subject.ledger, totals), 0
        while pending:
            whole = len(pending) == len(self._truths)
            part = self._batch if whole else Batch([self._batch.cases[at] for at in pending])
            outcomes = dict(zip(pending, subject.pool.run(built, part), strict=False))
            totals.add_errors(self._errors_of(outcomes, subject.ledger))
            self._count(outcomes, subject, totals)
            last, pending = outcomes[pending[len(outcomes) - 1]], pending[len(outcomes) :]
            lost_devices += ends_its_worker(last.fault, last.message)
            crashes = totals.symptoms.get(("crash", None))
            deaths = lost_devices + (crashes.count if crashes else 0)
            overran = any(symptom in OVERRUNS for symptom, _ in totals.symptoms)
            if overran or totals.problem or deaths >= _MOST_CRASHES:
                return False
        return True

    def _survivable(self, ledger: Ledger, totals: ProgramTotals) -> Sequence[int]:
        if not (self._foresee and ledger.fatal):
            return range(len(self._truths))
        entries = [ledger.foreseen_crash(truth.case) for truth in self._truths]
        for entry in filter(None, entries):
            totals.excuse(entry.id)
        return [at for at, entry in enumerate(entries) if not entry]

    def _errors_of(self, outcomes: Mapping[int, Outcome], ledger: Ledger) -> Errors | None:
        """It notes the passes too, so that they need not be judged one by one."""
        if (key := tuple(outcomes.items())) not in self._errors:
            compared = self._expected.compared(outcomes)
            for at, outcome in key:
                if not compared.is_clear[at]:
                    compared.enter(at, outcome, self._judged(at, outcome, ledger).measured)
                elif (at, outcome) not in self._passes:
                    self._passes[at, outcome] = JudgedCase(self._truths[at], outcome)
            self._errors[key] = self._summaries.of(compared)
        return self._errors[key]

    def _count(
        self, outcomes: Mapping[int, Outcome], subject: Subject, totals: ProgramTotals
    ) -> None:
        ledger, target = subject.ledger, subject.program.target
        chancy = self._foresee and any(entry.by_chance for entry in ledger.entries)
        for at, outcome in outcomes.items():
            self._by_target[at][target] = judged = self._judged(at, outcome, ledger)
            passed = chancy and not (judged.parts or judged.gap)
            if passed and (entry := ledger.by_chance(judged.truth.case, outcome)):
                totals.excuse(entry.id)  # Or the counts would differ from run to run.
            else:
                totals.add(judged, self._by_target[at])

    def _judged(self, at: int, outcome: Outcome, ledger: Ledger) -> JudgedCase:
        """The ledger differs between programs, and only matters to a case that does not pass."""
        judged = self._passes.get((at, outcome)) or self._others.get((at, outcome, ledger.key))
        if judged is None:
            judged = JudgedCase.of(self._truths[at], outcome, ledger)
            if judged.parts or judged.gap:
                self._others[at, outcome, ledger.key] = judged
            else:
                self._passes[at, outcome] = judged
        return judged
