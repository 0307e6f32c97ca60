"""What one program did over its cases, in memory that does not grow with their number."""

from collections import Counter
from dataclasses import dataclass, field

from conformance.judge import Divergence
from conformance.measures import errors
from conformance.program import Program
from conformance.trial import Trial
from reports.results import Cell, Errors, Gap, Status, overall


@dataclass(frozen=True)
class Sighting:
    trial: Trial
    divergence: Divergence
    share: float

    @property
    def size(self) -> int:
        return self.trial.truth.case.size


@dataclass
class Symptom:
    """The sightings of one symptom with one explanation."""

    smallest: Sighting
    worst: Sighting
    count: int = 0

    def add(self, new: Sighting) -> None:
        self.count += 1
        self.smallest = min(self.smallest, new, key=lambda sighting: sighting.size)
        self.worst = max(self.worst, new, key=lambda sighting: (sighting.share, -sighting.size))


@dataclass
class Tally:
    program: Program
    statuses: Counter[Status] = field(default_factory=Counter)
    symptoms: dict[tuple[str, str | None], Symptom] = field(default_factory=dict)
    entries: set[str] = field(default_factory=set)
    gaps: dict[str, Gap] = field(default_factory=dict)
    errors: list[Errors] = field(default_factory=list)

    def add(self, trial: Trial, ran: bool = True) -> None:
        """A program that did not build has `ran` no case."""
        self.statuses[trial.status] += ran
        if trial.gap and len(self.gaps) < 8:
            self.gaps.setdefault(trial.gap.id or trial.gap.message, trial.gap)
        for divergence, entry in trial.parts:
            sighting = Sighting(trial, divergence, trial.worst_element(divergence)[1] or 0.0)
            key = (divergence.symptom, entry.id if entry else None)
            self.symptoms.setdefault(key, Symptom(sighting, sighting)).add(sighting)
            self.entries |= {entry.id} if entry else set()

    def measure(self, trials: list[Trial]) -> None:
        variant, backend = self.program.variant, self.program.target.backend.name
        self.errors += filter(None, [errors(variant.op, backend, variant.dtype, trials)])

    def cell(self) -> Cell:
        variant, target, counts = self.program.variant, self.program.target, self.statuses
        return Cell(
            op=variant.op,
            backend=target.backend.name,
            dtype=variant.dtype,
            opset=target.opset,
            status=overall(list(counts) or ["unchecked"]),
            cases=counts["pass"] + counts["fail"],
            excused=counts["known"],
            failed=counts["fail"],
            weak=counts["unchecked"],
            programs=1,
            entries=tuple(sorted(self.entries)),
            gaps=tuple(self.gaps.values()),
        )
