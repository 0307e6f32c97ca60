"""Runs one batch of cases on each of a job's programs."""

from collections.abc import Sequence
from dataclasses import dataclass

from conformance.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.measures import errors
from conformance.outcome import Outcome
from conformance.program import Target
from conformance.tally import Tally
from conformance.trial import Subject, Trial
from conformance.workers.pool import Batch, Built
from reports.results import Errors

OVERRUNS = ("timeout", "memory")  # Too dear to meet twice in a program, or to shrink.
_MOST_CRASHES = 3  # For each program. Every crash costs a new worker.


@dataclass(frozen=True)
class Row:
    """One case, and what each program made of it."""

    truth: Truth
    trials: dict[Target, Trial]


class Examination:
    """Every program is run on every case. Many give the same bits, which are then judged once."""

    def __init__(self, batch: Batch, foresee: bool) -> None:
        self._batch, self._foresee = batch, foresee
        self._rows = [Row(Truth.of(case), {}) for case in batch.cases]
        self._passes: dict[tuple[int, Outcome], Trial] = {}
        self._others: dict[tuple[int, Outcome, str], Trial] = {}
        self._errors: dict[tuple[Trial, ...], Errors | None] = {}

    def examine(self, subject: Subject, built: Built, tally: Tally) -> bool:
        """Says whether the program should get another batch."""
        pending, target = self._survivable(subject.ledger, tally), subject.program.target
        chancy = self._foresee and any(entry.by_chance for entry in subject.ledger.entries)
        while pending:
            whole = len(pending) == len(self._rows)
            part = self._batch if whole else Batch([row.truth.case for row in pending])
            trials = []
            for row, outcome in zip(pending, subject.pool.run(built, part), strict=False):
                row.trials[target] = trial = self._trial(row.truth, outcome, subject.ledger)
                passed = chancy and not (trial.parts or trial.gap)
                if passed and (entry := subject.ledger.lucky(row.truth.case, outcome)):
                    tally.excuse(entry.id)  # Or the counts would differ from run to run.
                else:
                    tally.add(trial, row.trials)
                trials.append(trial)
            self._measure(tally, tuple(trials))
            pending = pending[len(trials) :]
            crashes = tally.symptoms.get(("crash", None))
            overran = any(symptom in OVERRUNS for symptom, _ in tally.symptoms)
            if overran or (crashes and crashes.count >= _MOST_CRASHES):
                return False
        return True

    def _survivable(self, ledger: Ledger, tally: Tally) -> Sequence[Row]:
        if not (self._foresee and ledger.fatal):
            return self._rows
        entries = [ledger.foreseen_crash(row.truth.case) for row in self._rows]
        for entry in filter(None, entries):
            tally.excuse(entry.id)
        return [row for row, entry in zip(self._rows, entries, strict=True) if not entry]

    def _trial(self, truth: Truth, outcome: Outcome, ledger: Ledger) -> Trial:
        """The ledger differs between programs, and only matters to a case that does not pass."""
        key = (id(truth), outcome)
        trial = self._passes.get(key) or self._others.get((*key, ledger.key))
        if trial is None:
            trial = Trial.of(truth, outcome, ledger)
            if trial.parts or trial.gap:
                self._others[*key, ledger.key] = trial
            else:
                self._passes[key] = trial
        return trial

    def _measure(self, tally: Tally, trials: tuple[Trial, ...]) -> None:
        if trials not in self._errors:
            variant = tally.program.variant
            self._errors[trials] = errors(variant.op, "", variant.dtype, trials)
        tally.add_errors(self._errors[trials])
