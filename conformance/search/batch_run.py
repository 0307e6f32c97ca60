"""Runs one batch of cases on each of a job's programs."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.backends.records import Target
from conformance.core.case import Case
from conformance.core.outcome import OVERRUNS, Outcome
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.search.error_summary import Summaries
from conformance.search.judged import JudgedCase, Subject
from conformance.search.totals import ProgramTotals
from conformance.workers.pool import Batch, Built
from conformance.workers.running import ends_its_worker

_MOST_CRASHES = 3  # For each program. Every crash costs a new worker.


@dataclass(frozen=True)
class CaseOutcomes:
    """One case, and what each program made of it."""

    truth: Truth
    judged_cases: dict[Target, JudgedCase]


class BatchRun:
    """Every program is run on every case. Many give the same bits, which are then judged once."""

    def __init__(self, cases: Sequence[Case], foresee: bool, precision: str) -> None:
        self._batch, self._foresee = Batch([case.operands for case in cases]), foresee
        self._rows = [CaseOutcomes(Truth.under(precision, case), {}) for case in cases]
        self._passes: dict[tuple[int, Outcome], JudgedCase] = {}
        self._others: dict[tuple[int, Outcome, str], JudgedCase] = {}
        self._summaries = Summaries(cases[0].op, cases[0].dtype)

    def run_on(self, subject: Subject, built: Built, totals: ProgramTotals) -> bool:
        """Says whether the program should get another batch."""
        pending, target = self._survivable(subject.ledger, totals), subject.program.target
        chancy = self._foresee and any(entry.by_chance for entry in subject.ledger.entries)
        lost_devices = 0
        while pending:
            whole = len(pending) == len(self._rows)
            part = self._batch if whole else Batch([row.truth.case.operands for row in pending])
            judged_cases = []
            for row, outcome in zip(pending, subject.pool.run(built, part), strict=False):
                row.judged_cases[target] = judged = self._judged(row.truth, outcome, subject.ledger)
                passed = chancy and not (judged.parts or judged.gap)
                if passed and (entry := subject.ledger.by_chance(row.truth.case, outcome)):
                    totals.excuse(entry.id)  # Or the counts would differ from run to run.
                else:
                    totals.add(judged, row.judged_cases)
                judged_cases.append(judged)
            totals.add_errors(self._summaries.of(tuple(judged_cases)))
            pending = pending[len(judged_cases) :]
            last = judged_cases[-1].outcome
            lost_devices += ends_its_worker(last.fault, last.message)
            crashes = totals.symptoms.get(("crash", None))
            deaths = lost_devices + (crashes.count if crashes else 0)
            overran = any(symptom in OVERRUNS for symptom, _ in totals.symptoms)
            if overran or totals.problem or deaths >= _MOST_CRASHES:
                return False
        return True

    def _survivable(self, ledger: Ledger, totals: ProgramTotals) -> Sequence[CaseOutcomes]:
        if not (self._foresee and ledger.fatal):
            return self._rows
        entries = [ledger.foreseen_crash(row.truth.case) for row in self._rows]
        for entry in filter(None, entries):
            totals.excuse(entry.id)
        return [row for row, entry in zip(self._rows, entries, strict=True) if not entry]

    def _judged(self, truth: Truth, outcome: Outcome, ledger: Ledger) -> JudgedCase:
        """The ledger differs between programs, and only matters to a case that does not pass."""
        key = (id(truth), outcome)
        judged = self._passes.get(key) or self._others.get((*key, ledger.key))
        if judged is None:
            judged = JudgedCase.of(truth, outcome, ledger)
            if judged.parts or judged.gap:
                self._others[*key, ledger.key] = judged
            else:
                self._passes[key] = judged
        return judged
