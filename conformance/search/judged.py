"""One case on one program: run, judged, and set against the ledger."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conformance.backends.program import Program
from conformance.backends.stages import INVALID, NOT_WRITTEN, OURS, StageError
from conformance.core.case import Case
from conformance.core.outcome import Outcome
from conformance.judging.judge import Divergence, Measured, Truth, Verdict, judge
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.workers.pool import Built, LostBuilding, Pool
from reference.numerics.quick import record
from reference.numerics.summation import SIGMAS
from reports.format.results import Gap, Status


@record
class JudgedCase:
    """`parts` pairs each divergence with the entry that explains it, if any."""

    truth: Truth
    outcome: Outcome
    parts: tuple[tuple[Divergence, Entry | None], ...] = ()
    measured: dict[int, Measured] = field(default_factory=dict)
    gap: Gap | None = None
    stage: str = "run"
    _shares: dict[int, float] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(truth: Truth, outcome: Outcome, ledger: Ledger, stage: str = "run") -> "JudgedCase":
        """`ledger` is scoped to the program, and `stage` is where a fault arose."""
        if outcome.fault == "declined":
            return JudgedCase(truth, outcome, gap=Gap(stage="form", message=outcome.message))
        if outcome.fault == OURS:
            return JudgedCase(truth, outcome)
        if outcome.fault and (record := ledger.gap(truth.case, stage, outcome.message)):
            return JudgedCase(
                truth, outcome, gap=Gap(stage=stage, message=outcome.message, id=record.id)
            )
        if stage != "run" and outcome.fault == "exception" and truth.case.op.origin:
            # No ledger of ours can list what a backend lacks for a user's formula.
            return JudgedCase(truth, outcome, gap=Gap(stage=stage, message=outcome.message))
        if stage != "run":
            said = outcome.message if outcome.fault == INVALID else f"at {stage}: {outcome.message}"
            verdict = Verdict((Divergence(outcome.fault or "exception", said),), {})
            entries = tuple(e for e in ledger.entries if stage in e.stages or INVALID in e.symptoms)
            return JudgedCase(
                truth, outcome, tuple(Ledger(entries).explain(truth, outcome, verdict)), stage=stage
            )
        verdict = judge(truth, outcome)
        return JudgedCase(
            truth, outcome, tuple(ledger.explain(truth, outcome, verdict)), verdict.measured
        )

    @cached_property
    def status(self) -> Status:
        if self.gap:
            return "unsupported"
        if self.outcome.fault == OURS:
            return "error"
        if self.parts:
            return "known" if all(entry for _, entry in self.parts) else "fail"
        return "unchecked" if self.truth.is_weak else "pass"

    def new(self, symptom: str) -> Divergence | None:
        return next((d for d, entry in self.parts if not entry and d.symptom == symptom), None)

    def share(self, divergence: Divergence) -> float:
        """The worst error of one of its `parts` as a multiple of the bound, or 0 if there is none."""
        if id(divergence) not in self._shares:
            self._shares[id(divergence)] = self.worst_element(divergence)[1] or 0.0
        return self._shares[id(divergence)]

    def worst_element(self, divergence: Divergence) -> tuple[tuple[int, ...], float | None]:
        """Its index, and its error as a multiple of its bound where that is finite."""
        if divergence.mask is None:
            return (), None
        found = self.measured[divergence.output]
        with np.errstate(all="ignore"):
            allowed = found.bound if divergence.likely is None else SIGMAS * divergence.likely
            shares = np.asarray(found.error / np.maximum(allowed, 1e-320))
        ranks = np.where(divergence.mask, np.where(np.isfinite(shares), shares, 0), -1)
        at = tuple(map(int, np.unravel_index(np.argmax(ranks), ranks.shape)))
        has_size = divergence.symptom in ("value", "inaccurate")
        return at, float(min(ranks[at], 1e300)) if has_size else None


@dataclass(frozen=True)
class Subject:
    """A program as a backend built it, or failed to, with the ledger scoped to it."""

    program: Program
    pool: Pool
    ledger: Ledger
    built: Built | StageError

    @staticmethod
    def of(program: Program, pool: Pool, ledger: Ledger) -> "Subject":
        try:
            built = pool.build(program)
        except StageError as error:
            # Its frames would hold the whole job's arrays until the collector next runs.
            return Subject(program, pool, ledger.scoped(program), error.with_traceback(None))
        return Subject(program, pool, ledger.scoped(program, bool(built.traits.on_cpu)), built)

    def truth(self, case: Case) -> Truth:
        return Truth.under(self.program.target.backend.runtime.setup.precision, case)

    def unoptimised(self) -> "Subject":
        """The same model, which the runtime loads without rewriting it."""
        program, pool = self.program, self.pool
        try:
            blueprint = replace(program.blueprint(), optimised=False)
            return replace(
                self, built=pool.load(program.target.backend, blueprint, pool.model(program))
            )
        except StageError as error:
            return replace(self, built=error)

    def judged(self, case: Case | Truth) -> JudgedCase:
        truth = case if isinstance(case, Truth) else self.truth(case)
        if isinstance(built := self.built, Built):
            return JudgedCase.of(truth, self.pool.run_one(built, truth.case.operands), self.ledger)
        if built.stage in ("form", NOT_WRITTEN):
            return JudgedCase(truth, Outcome(), gap=Gap(stage=built.stage, message=built.message))
        fault = built.stage if built.stage in (INVALID, OURS) else "exception"
        fault = built.fault if isinstance(built, LostBuilding) else fault
        outcome = Outcome(fault=fault, message=built.message)
        return JudgedCase.of(truth, outcome, self.ledger, built.stage)
