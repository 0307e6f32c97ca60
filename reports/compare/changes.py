"""What changed in one cell between two runs. docs/guides/comparing.md gives the rules in words."""

import functools
from dataclasses import dataclass
from typing import Literal

from reports.format import runs
from reports.format.grouping import grouped
from reports.format.results import Cell, Finding, Results

Kind = Literal[
    "new", "less accurate", "support lost", "fixed", "support gained", "unchanged", "not compared"
]
Verdict = tuple[Kind, str]

CHANCE = 1e-6  # For each cell and divergence; a night compares thousands.
_LEAST_LOSS = 0.25  # Of a cell's cases. Seeds differ by a few, as repeated inputs count once.


@dataclass(frozen=True)
class IndexedRun:
    """One of the two runs, indexed."""

    results: Results

    @functools.cached_property
    def cells(self) -> dict[runs.CellKey, Cell]:
        return {runs.place(cell): cell for cell in self.results.cells}

    @functools.cached_property
    def lack(self) -> str:
        return runs.lack(self.results)

    @functools.cached_property
    def stale(self) -> set[str]:
        return {entry.id for entry in self.results.stale}

    @functools.cached_property
    def out_of_reach(self) -> set[str]:
        """The ledger entries that the run met nowhere, and whose witness it could not run."""
        return {e.id for e in self.results.ledger if e.witness == "not run"} - self.alive

    @functools.cached_property
    def alive(self) -> set[str]:
        """The ledger entries that the run met somewhere."""
        confirmed = {entry.id for entry in self.results.ledger if entry.witness == "confirmed"}
        return confirmed | {entry for cell in self.results.cells for entry in cell.entries}

    @functools.cached_property
    def _findings(self) -> dict[tuple[str, str], list[Finding]]:
        return grouped(((f.op, f.backend), f) for f in self.results.findings)

    def findings(self, cell: Cell, entry: str | None) -> list[Finding]:
        return [
            finding
            for finding in self._findings.get((cell.op, cell.backend), ())
            if (finding.dtype, finding.entry) == (cell.dtype, entry)
            and (not finding.opsets or cell.opset in finding.opsets)
        ]

    def symptoms_near(self, cell: Cell) -> set[str]:
        """The unexplained symptoms of the cell's op and backend, in any dtype."""
        near = self._findings.get((cell.op, cell.backend), ())
        return {f.symptom for f in near if f.entry is None}


@dataclass(frozen=True)
class CellPair:
    """A cell as two runs saw it."""

    before: IndexedRun
    after: IndexedRun
    old: Cell
    new: Cell

    def reversed(self) -> "CellPair":
        return CellPair(self.after, self.before, self.new, self.old)

    @property
    def same_stack(self) -> bool:
        return self.before.results.environment.versions == self.after.results.environment.versions

    @property
    def same_effort(self) -> bool:
        one, other = self.before.results.run, self.after.results.run
        examples = {one.examples, other.examples} - {0}  # Stored files may not say.
        same_programs = self.old.programs == self.new.programs
        return one.profile == other.profile and len(examples) < 2 and same_programs

    @property
    def same_inputs(self) -> bool:
        """Other versions may draw other cases from a seed; the counts of their kinds tell."""
        one, other = self.before.results, self.after.results
        drawers = {
            (e.opconform, e.versions.get("hypothesis"))
            for e in (one.environment, other.environment)
        }
        op = self.old.op
        drawn_alike = len(drawers) == 1 or one.kinds.get(op) == other.kinds.get(op)
        return one.run.seed == other.run.seed and self.same_effort and drawn_alike

    def could_be_missed(self, count: float) -> bool:
        """Whether the old run may by chance have met none of what the new one met so often."""
        if self.same_inputs:
            return False
        if self.old.programs < self.new.programs:
            return True
        return (self.new.tried / (self.new.tried + self.old.tried or 1)) ** count > CHANCE


def verdict(pair: CellPair) -> Verdict:
    old, new = pair.old, pair.new
    if "error" in (old.status, new.status):
        return without_baseline("the suite itself broke here", old, new)
    if not _whole(pair.reversed()):
        return without_baseline(f"the old run has only part of it: {pair.before.lack}", old, new)
    if new.status == "fail" and (failure := _new_failure(pair)):
        return "new", failure
    if not _whole(pair):
        return "not compared", f"the new run has only part of it: {pair.after.lack}"
    if "unchecked" in (old.status, new.status) and "unsupported" not in (old.status, new.status):
        return "not compared", "no case could be judged"
    if (old.status == "unsupported") != (new.status == "unsupported"):
        return _support(pair)
    return _divergences(pair)


def without_baseline(reason: str, old: Cell | None, new: Cell) -> Verdict:
    """A failure needs nothing to be compared with. It is new unless the old run shows one too."""
    if new.status == "fail" and not (old and old.status == "fail"):
        return "new", f"it fails; {reason}"
    return "not compared", reason


def _whole(pair: CellPair) -> bool:
    """Whether the new run has all of the cell that the old one has. Shards split a cell's programs."""
    if not pair.after.lack:
        return True
    if not pair.before.lack:
        return pair.new.programs >= pair.old.programs
    one, other = pair.before.results, pair.after.results
    same_part = runs.shards(one) == runs.shards(other) and one.run.selection == other.run.selection
    return same_part and pair.same_effort


def _new_failure(pair: CellPair) -> str:
    """What fails now that did not before, or nothing."""
    old, new = pair.old, pair.new
    had = {finding.symptom for finding in pair.before.findings(old, None)}
    had |= {"inaccurate"} if "value" in had else set()  # A milder form of it is nothing new.
    found = [f for f in pair.after.findings(new, None) if f.symptom not in had]
    if old.status == "fail":
        found = [f for f in found if had and not pair.could_be_missed(_in_one_cell(f))]
    elif not found:
        return f"{old.status} → fail"
    elif pair.same_stack and pair.could_be_missed(new.failed):
        found = [f for f in found if f.symptom not in pair.before.symptoms_near(old)]
    details = "; ".join(f"{finding.symptom}: {finding.smallest.detail}" for finding in found[:2])
    return f"{old.status} → fail, {details}" if found else ""


def _support(pair: CellPair) -> Verdict:
    lost = pair.new.status == "unsupported"
    ran, refused = (pair.old, pair.new) if lost else (pair.new, pair.old)
    if refused.programs < ran.programs and refused.gaps and _gaps(refused) <= _gaps(ran):
        return "not compared", "one run tried only programs that neither could run"
    if ran.status == "known" and ran.programs and not ran.tried:
        return "unchanged", "it does not build in either run, which one records as a divergence"
    if not lost:
        return "support gained", ", ".join([f"unsupported → {ran.status}", *_closed(refused, ran)])
    if ran.status == "fail" and ran.programs and ran.failed == ran.tried:
        return "unchanged", "it failed throughout, and is now recorded as unsupported"
    return "support lost", ": ".join([f"{ran.status} → unsupported", *_reason(refused, ran)])


def _divergences(pair: CellPair) -> Verdict:
    old, new = pair.old, pair.new
    step = f"{old.status} → {new.status}"
    if old.status != "fail" and (gained := _gained_entries(pair)):
        if _closed(old, new) and set(gained) <= pair.before.out_of_reach:
            return "support gained", f"more of its cases run, and meet {', '.join(gained)}"
        return "new", _naming("now meets", gained) or step
    if _lost_cases(pair):
        return "support lost", ": ".join(["fewer of its cases run", *_reason(new, old)])
    if new.status != "fail" and new.programs < old.programs and _marks(old) - _marks(new):
        return "not compared", "the new run tried fewer programs"
    if old.status == "fail" and new.status != "fail":
        if _excused_instead(pair):
            return "unchanged", f"{step}: it still diverges, and now has a ledger entry"
        if not (pair.same_stack and pair.reversed().could_be_missed(old.failed)):
            return "fixed", step
    elif new.status != "fail" and (gone := _gained_entries(pair.reversed())):
        if _marks(new) - _marks(old) and new.excused >= old.excused:
            return "unchanged", "it still diverges, under another ledger entry"
        return "fixed", _naming("no longer meets", gone) or step
    if _lost_cases(pair.reversed()):
        return "support gained", ", ".join(["more of its cases run", *_closed(old, new)])
    if old.status != new.status:
        return "unchanged", f"{step}, which other inputs can explain"
    return "unchanged", ""


def _gained_entries(pair: CellPair) -> list[str]:
    """The known divergences that the new run met, where chance does not explain the old one's miss."""
    old, new = pair.old, pair.new
    if old.status == "known" and (not old.entries or _only_renamed(pair)):
        return []
    gained = []
    for entry in sorted(_marks(new) - _marks(old)):
        counts = [_in_one_cell(finding) for finding in pair.after.findings(new, entry)]
        rare = pair.could_be_missed(min(new.excused, max(counts, default=new.excused)))
        elsewhere = entry in pair.before.alive
        chance = (rare or elsewhere) if pair.same_stack else (rare and elsewhere)
        if pair.same_inputs or entry in pair.before.stale - pair.after.stale or not chance:
            gained.append(entry)
    return gained


def _only_renamed(pair: CellPair) -> bool:
    swapped = set(pair.old.entries) - set(pair.new.entries)
    return bool(swapped) and pair.same_inputs and pair.old.excused == pair.new.excused


def _marks(cell: Cell) -> set[str]:
    """A cell's ledger entries. An empty name stands for a divergence that has none on record."""
    unnamed = cell.status == "fail" or (cell.status == "known" and not cell.entries)
    return set(cell.entries) | ({""} if unnamed else set())


def _excused_instead(pair: CellPair) -> bool:
    old, new = pair.old, pair.new
    if new.status != "known":
        return False
    had = {finding.symptom for finding in pair.before.findings(old, None)}
    has = {f.symptom for entry in new.entries for f in pair.after.findings(new, entry)}
    if had and has and not had & has:
        return False
    growth = new.excused / (new.tried or 1) - old.excused / (old.tried or 1)
    return not _marks(new) <= set(old.entries) or growth >= old.failed / (old.tried or 1) / 2


def _lost_cases(pair: CellPair) -> bool:
    """A crash or a time-out also cuts a program short, so failing cells say nothing here."""
    old, new = pair.old, pair.new
    if not (pair.same_effort and _gaps(new) - _gaps(old)) or "fail" in (old.status, new.status):
        return False
    return new.tried < old.tried * (1 if pair.same_inputs else 1 - _LEAST_LOSS)


def _in_one_cell(finding: Finding) -> float:
    """Its opsets share their cases, so the count holds each case several times."""
    return finding.count / (len(finding.opsets) or 1)


def _gaps(cell: Cell) -> set[str]:
    return {gap.id or gap.message for gap in cell.gaps}


def _closed(old: Cell, new: Cell) -> list[str]:
    closed = sorted({gap.id for gap in old.gaps if gap.id} - _gaps(new))
    return [_naming("no longer meets", closed)] if closed else []


def _naming(verb: str, ids: list[str]) -> str:
    return f"{verb} {', '.join(filter(None, ids))}" if any(ids) else ""


def _reason(refused: Cell, ran: Cell) -> list[str]:
    gaps = sorted(refused.gaps, key=lambda gap: (gap.id or gap.message) in _gaps(ran))
    return [gap.message for gap in gaps[:1]]
