"""What one program did over its cases, in memory that does not grow with their number."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from msgspec.structs import replace

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.stages import StageError
from conformance.judging.judge import Divergence
from conformance.search.judged import JudgedCase
from conformance.search.uptake import Uptake
from conformance.workers.pool import Built
from reports.format.merge import merged_errors
from reports.format.results import Cell, Diverging, Errors, Gap, Status, overall


@dataclass(frozen=True)
class Sighting:
    """`others` holds what the job's programs made of the same case."""

    judged: JudgedCase
    divergence: Divergence
    share: float
    others: Mapping[Target, JudgedCase] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return self.judged.truth.case.size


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
class ProgramTotals:
    program: Program
    built: Built | StageError
    statuses: Counter[Status] = field(default_factory=Counter)
    symptoms: dict[tuple[str, str | None], Symptom] = field(default_factory=dict)
    entries: set[str] = field(default_factory=set)
    gaps: dict[str, Gap] = field(default_factory=dict)
    errors: Errors | None = None
    problem: str = ""  # The first fault of our own.

    @cached_property
    def uptake(self) -> Uptake:
        return Uptake(self.program.variant)

    def add(
        self, judged: JudgedCase, others: Mapping[Target, JudgedCase], ran: bool = True
    ) -> None:
        """A program that did not build has `ran` no case."""
        self.statuses[judged.status] += ran
        if ran and self.program.target.backend.runtime.module:
            self.uptake.add(judged)
        if judged.status == "error":
            self.problem = self.problem or judged.outcome.message
        if judged.gap and len(self.gaps) < 8:
            self.gaps.setdefault(judged.gap.id or judged.gap.message, judged.gap)
        for divergence, entry in judged.parts:
            sighting = Sighting(judged, divergence, judged.share(divergence), others)
            key = (divergence.symptom, entry.id if entry else None)
            self.symptoms.setdefault(key, Symptom(sighting, sighting)).add(sighting)
            self.entries |= {entry.id} if entry else set()

    def excuse(self, entry: str) -> None:
        """Counts a case that an entry covers without a divergence to show."""
        self.statuses["known"] += 1
        self.entries.add(entry)

    def add_errors(self, errors: Errors | None) -> None:
        if errors:
            target, found = self.program.target, Diverging(errors.beyond, errors.not_finite)
            opsets = {target.opset: found} if target.opset and found != Diverging() else {}
            new = replace(errors, backend=target.backend.name, opsets=opsets)
            self.errors = merged_errors([self.errors, new]) if self.errors else new

    def _status(self) -> Status:
        status = overall(list(self.statuses) or ["unchecked"])
        if status == "pass" and self.uptake.is_narrow:
            return "unchecked" if self.uptake.taken.count else "unsupported"
        return status

    def _declined(self) -> int:
        """A runtime that takes no case of a model has declined the model, as it may on loading it."""
        is_runtime = self.program.target.backend.source.language
        return 0 if is_runtime and set(self.statuses) == {"unsupported"} else self.uptake.declined

    def cell(self) -> Cell:
        variant, target, counts = self.program.variant, self.program.target, self.statuses
        built = self.built if isinstance(self.built, Built) else None
        return Cell(
            op=variant.op.name,
            backend=target.backend.name,
            dtype=variant.dtype,
            opset=target.opset,
            status=self._status(),
            cases=counts["pass"] + counts["fail"],
            excused=counts["known"],
            failed=counts["fail"],
            weak=counts["unchecked"],
            programs=1,
            declined=self._declined(),
            broad=int(self.uptake.is_broad),
            entries=tuple(sorted(self.entries)),
            gaps=tuple(self.gaps.values()),
            tuned=int(bool(built and built.blueprint.tuned and target.backend.runtime.tunes)),
            on_cpu=built.traits.on_cpu if built else (),
        )
