"""What changed in a backend's generated graphs. docs/guides/comparing.md gives the rules in words.

Chance decides which dtypes and opsets a run's graphs have, so causes are compared, and not cells.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from reports.compare.changes import CHANCE, IndexedRun, Kind, Verdict
from reports.format import runs
from reports.format.graph_counts import GraphCounts, counts_in
from reports.format.graphs import GRAPH_OP
from reports.format.results import Cell, Finding

ADDED = "its generated graphs are not in the old run"


@dataclass(frozen=True)
class GraphChange:
    """Of one `finding`, or else of the backend's graphs together."""

    kind: Kind
    detail: str
    backend: str
    finding: Finding | None = None


@dataclass(frozen=True)
class _Side:
    """One backend's graphs in one of the two runs."""

    run: IndexedRun
    backend: str

    @cached_property
    def cells(self) -> list[Cell]:
        return [c for c in self.run.results.cells if (c.op, c.backend) == (GRAPH_OP, self.backend)]

    @cached_property
    def causes(self) -> dict[str, Finding]:
        own = (f for f in self.run.results.findings if f.op == GRAPH_OP)
        return {f.entry or f.id: f for f in own if f.backend == self.backend}

    @cached_property
    def counts(self) -> GraphCounts:
        return counts_in(self.run.results, self.cells)

    @cached_property
    def entries(self) -> set[str]:
        """One that foresees a crash is met without a finding."""
        return {entry for cell in self.cells for entry in cell.entries}

    @property
    def given(self) -> int:
        return sum(cell.programs for cell in self.cells)

    @property
    def decided(self) -> int:
        return self.counts.judged + self.counts.excused

    @property
    def recipe(self) -> object:
        """What decides how often a graph of each sort comes, but for the opsets."""
        return self.run.results.environment.opconform, self.run.results.run.graph_dtypes

    def near(self, finding: Finding) -> list[Cell]:
        return [*filter(finding.may_show_in, self.cells)]

    def has_all_of(self, other: "_Side") -> bool:
        """Whether it was given each of the other's graphs. The counts in each cell must bear that out."""
        own, theirs = self.run.results.run, other.run.results.run
        sizes = {runs.place(cell): cell.programs for cell in self.cells}
        parts = [(runs.shards(s.run.results), s.run.results.run.selection) for s in (self, other)]
        return (
            (self.recipe, own.seed, own.graph_opsets)
            == (other.recipe, theirs.seed, theirs.graph_opsets)
            and bool(own.graph_opsets)
            and (not self.run.lack or (parts[0] == parts[1] and not parts[0][0].stopped))
            and all(cell.programs <= sizes.get(runs.place(cell), 0) for cell in other.cells)
        )

    def has_graph_of(self, finding: Finding, other: "_Side") -> bool:
        """Whether it was given a graph in which the other run met that."""
        is_start = not self.run.lack and other.has_all_of(self)
        is_early = finding.first is not None and finding.first < self.given
        return self.has_all_of(other) or (is_start and is_early)

    def would_meet(self, finding: Finding, other: "_Side") -> bool:
        """Whether chance cannot explain that it lacks this finding of the other run."""
        own, theirs = (sum(c.cases + c.excused for c in s.near(finding)) for s in (self, other))
        is_common = (theirs / (own + theirs or 1)) ** finding.count < CHANCE
        return self.has_graph_of(finding, other) or (
            bool(theirs) and is_common and self.recipe == other.recipe
        )


def changes(before: IndexedRun, after: IndexedRun) -> Iterator[GraphChange]:
    cells = (*before.results.cells, *after.results.cells)
    for backend in sorted({cell.backend for cell in cells if cell.op == GRAPH_OP}):
        old, new = _Side(before, backend), _Side(after, backend)
        if reason := _no_baseline(old, new):
            yield GraphChange("not compared", reason, backend)
            fresh = (f for key, f in new.causes.items() if not (f.entry or key in old.causes))
            yield from (GraphChange("new", f"{_told(f)}; {reason}", backend, f) for f in fresh)
        elif old.counts.unsupported < old.given or new.counts.unsupported < new.given:
            yield GraphChange(*_reach(old, new), backend)
            yield from (GraphChange(*told, backend, f) for told, f in _causes(old, new))


def _no_baseline(old: _Side, new: _Side) -> str:
    if not new.cells:
        is_missing = new.backend in new.run.results.run.missing
        why = "was not installed for" if is_missing else "had no graphs in"
        return f"{new.backend} {why} the new run"
    if not old.cells:
        return ADDED
    was, now = (runs.setup(side.run.results, side.backend) for side in (old, new))
    if was != now:
        return f"the old run has {was}, and the new one {now}"
    return (
        "the suite itself broke here" if "error" in (old.counts.status, new.counts.status) else ""
    )


def _reach(old: _Side, new: _Side) -> Verdict:
    """Whether the backend is put to the test as it was."""
    was, now = (f"{side.decided:,} of {side.given:,}" for side in (old, new))
    shares = f"{now} graphs get a verdict, and {was} did"
    if _has_fewer_verdicts(new, old):
        if new.counts.unsupported * old.given > old.counts.unsupported * new.given:
            return "support lost", shares
        return "not compared", f"on {new.backend}, {shares}"
    if new.run.lack and not new.has_all_of(old):
        return "not compared", f"the new run has only part of its graphs: {new.run.lack}"
    if not new.decided or new.counts.is_incomplete:
        return (
            "not compared",
            f"on {new.backend}, only {now} graphs get a verdict",
        )
    if new.counts.is_idle and old.counts.changed:
        return "not compared", f"{new.backend} changed no graph in the new run"
    return ("support gained", shares) if _has_fewer_verdicts(old, new) else ("unchanged", "")


def _are_the_same(one: _Side, other: _Side) -> bool:
    return one.has_all_of(other) and other.has_all_of(one)


def _has_fewer_verdicts(one: _Side, other: _Side) -> bool:
    """On other graphs, Hoeffding's inequality says how far two shares may differ by chance."""
    if _are_the_same(one, other):
        return one.decided < other.decided
    opsets = {side.run.results.run.graph_opsets for side in (one, other)}
    if one.recipe != other.recipe or len(opsets) > 1 or not (one.given and other.given):
        return False
    noise = math.sqrt(-math.log(CHANCE) / 2 * (1 / one.given + 1 / other.given))
    return other.decided / other.given - one.decided / one.given > noise


def _causes(old: _Side, new: _Side) -> Iterator[tuple[Verdict, Finding]]:
    gone = [f for key, f in old.causes.items() if key not in {*new.causes, *new.entries}]
    come = [f for key, f in new.causes.items() if key not in {*old.causes, *old.entries}]
    for key in sorted(old.causes.keys() & new.causes.keys()):
        yield _kept(old.causes[key], new.causes[key], old, new), new.causes[key]
    for finding in come:
        yield _come(finding, _like(finding, gone, old, new), old, new), finding
    for finding in (each for each in gone if not _like(each, come, old, new)):
        yield _gone(finding, old, new), finding


def _like(finding: Finding, others: Sequence[Finding], old: _Side, new: _Side) -> list[Finding]:
    """Those that may be its cause under another name: another entry, symptom or smallest graph."""
    is_one_series = old.has_all_of(new) or new.has_all_of(old)
    return [
        other
        for other in others
        if sorted(other.node_types) == sorted(finding.node_types)
        or (other.rewrite and other.rewrite == finding.rewrite and other.node_types[1:])
        or (is_one_series and _start_together(finding, other))
    ]


def _start_together(one: Finding, other: Finding) -> bool:
    """In one graph, and with a type of node in common."""
    is_one_graph = one.first is not None and one.first == other.first
    return is_one_graph and not set(one.node_types).isdisjoint(other.node_types)


def _kept(was: Finding, now: Finding, old: _Side, new: _Side) -> Verdict:
    """A cause also comes to show in more graphs when another, which hid it, is cured."""
    right = [side.counts.judged - side.counts.wrong for side in (old, new)]
    if not _are_the_same(old, new) or was.count == now.count:
        return "unchanged", ""
    spread = f"{now.entry or now.subject} shows in {now.count:,} of the same graphs, and did in {was.count:,}"
    return "new" if now.count > was.count and right[1] < right[0] else "unchanged", spread


def _come(finding: Finding, like: Sequence[Finding], old: _Side, new: _Side) -> Verdict:
    same = [each for each in like if each.kind_of_symptom == finding.kind_of_symptom]
    if same := [each for each in same if finding.entry or not each.entry]:
        name = finding.entry or finding.subject
        return "unchanged", f"{same[0].entry or same[0].subject} still diverges, now as {name}"
    if finding.entry in old.run.stale - new.run.stale:
        return "new", _told(finding)
    if finding.entry and not _is_as_wide(old, new, finding):
        return "unchanged", f"more graphs get a verdict, and meet {finding.entry}"
    if old.would_meet(finding, new):
        return "new", _told(finding) + "".join(f"; it was {e.entry or e.symptom}" for e in like[:1])
    if finding.entry:
        return "unchanged", ""
    results = old.run.results
    if results.environment == new.run.results.environment and not runs.is_module(
        results, old.backend
    ):
        return "unchanged", f"the same code on other graphs shows {_told(finding)}"
    return "not compared", f"on {new.backend}, the old run may never have met {_told(finding)}"


def _gone(finding: Finding, old: _Side, new: _Side) -> Verdict:
    name = finding.entry or f"{finding.subject} ({finding.symptom})"
    if finding.entry in new.run.stale - old.run.stale:
        return "fixed", f"no longer meets {name}"
    if not new.would_meet(finding, old):
        remark = f"{name} was not met again, which other graphs can explain"
        return "unchanged", remark * (not finding.entry)
    if not _is_as_wide(new, old, finding):
        return (
            "not compared",
            f"on {new.backend}, the graphs that showed {name} may have got no verdict",
        )
    if _may_be_excused(finding, old, new):
        return "unchanged", f"{name} may still diverge, under a ledger entry"
    return "fixed", f"no longer meets {name}"


def _is_as_wide(one: _Side, other: _Side, finding: Finding) -> bool:
    """Whether the graphs that show it in the other run surely got a verdict in this one."""
    own, theirs = (
        sum(c.programs - c.cases - c.excused for c in s.near(finding)) for s in (one, other)
    )
    if _are_the_same(one, other):
        return own <= theirs
    return own < finding.count or (own * other.given <= theirs * one.given)


def _may_be_excused(finding: Finding, old: _Side, new: _Side) -> bool:
    """By an entry that is new, or that has been widened."""
    if _are_the_same(old, new):
        was, now = (sum(cell.excused for cell in side.near(finding)) for side in (old, new))
        return now > was
    known = [each for each in new.causes.values() if each.entry]
    met = {entry for cell in new.near(finding) for entry in cell.entries}
    return bool(met - {e.id for e in old.run.results.ledger} or _like(finding, known, old, new))


def _told(finding: Finding) -> str:
    if finding.entry:
        return f"now meets {finding.entry}"
    rewrite = f", by {finding.rewrite}" * bool(finding.rewrite)
    return f"{finding.subject}{rewrite}, {finding.symptom}: {finding.smallest.detail}"
