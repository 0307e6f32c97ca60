"""Sorts the cells of two results files by what changed."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import get_args

from msgspec.structs import replace

from reports.compare import accuracy, graphs, models
from reports.compare.changes import CellPair, IndexedRun, Kind, Verdict, verdict, without_baseline
from reports.format import runs
from reports.format.checks import NOT_ALL_CHECKED
from reports.format.graph_counts import op_cells
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Errors, Finding, Results

KINDS: tuple[Kind, ...] = get_args(Kind)
REGRESSIONS = KINDS[:3]
_SETTLED = ("pass", "known", "unsupported")
_LEAST_IN_COMMON = 0.75  # Errors are kept for all opsets together, so most must be the same ones.


@dataclass(frozen=True)
class CellChange:
    """The cells of one op, backend and dtype that changed in the same way.

    One of generated graphs counts as one cell. It is of a backend's graphs, or of a `finding` in them.
    """

    kind: Kind
    op: str
    backend: str
    dtype: str
    opsets: tuple[int | None, ...]
    detail: str
    finding: Finding | None = None

    @property
    def where(self) -> str:
        return where(self.dtype, self.opsets)

    def holds(self, finding: Finding) -> bool:
        same = (finding.op, finding.backend, finding.dtype) == (self.op, self.backend, self.dtype)
        return same and (not finding.opsets or not set(finding.opsets).isdisjoint(self.opsets))


@dataclass(frozen=True)
class RunComparison:
    name: str
    old: Results
    new: Results
    changes: tuple[CellChange, ...]

    @property
    def versions(self) -> list[tuple[str, str, str]]:
        """What differs between the environments, with its old and new value."""
        if Results() in (self.old, self.new):
            return []
        old, new = _environment(self.old), _environment(self.new)
        found = [(name, old.get(name) or "none", new.get(name) or "none") for name in old | new]
        return [row for row in found if row[1] != row[2]]

    def of(self, kind: Kind) -> list[CellChange]:
        return [change for change in self.changes if change.kind == kind]

    def failing(self, change: CellChange) -> Finding | None:
        """What shows a new divergence: a finding that the old run lacks, unexplained if there is one."""
        if change.op == GRAPH_OP:
            is_shown = change.kind == "new" or (change.detail and change.finding in self.new.new)
            return change.finding if is_shown else None
        if change.kind != "new" and change not in self.newly_failing:
            return None
        had, has = (list(filter(change.holds, run.findings)) for run in (self.old, self.new))
        before = {(f.symptom, f.entry) for f in had}
        return min(
            has,
            key=lambda f: ((f.symptom, f.entry) in before, bool(f.entry), f.smallest.size),
            default=None,
        )

    @functools.cached_property
    def newly_failing(self) -> list[CellChange]:
        """Those that fail now and did not before. Ones that the old run saw hold come first."""
        old, new = ({runs.place(c): c.status for c in run.cells} for run in (self.old, self.new))

        def before(change: CellChange) -> list[str | None]:
            """What the old run says of its cells that have come to fail."""
            places = ((change.op, change.backend, change.dtype, at) for at in change.opsets)
            return [old.get(at) for at in places if new.get(at) == "fail" != old.get(at)]

        def is_failing(change: CellChange) -> bool:
            if change.op == GRAPH_OP:
                return change.kind == "new" and change.finding in self.new.new
            return bool(before(change))

        failing = filter(is_failing, self.changes)
        return sorted(failing, key=lambda c: (c.kind != "new", set(before(c)).isdisjoint(_SETTLED)))

    def count(self, kind: Kind) -> int:
        return sum(len(change.opsets) for change in self.of(kind))

    @property
    def added(self) -> int:
        """The cells that only the new run has, and that need no baseline to show that they hold."""
        had = runs.places(self.old)
        cells = sum(c.status in _SETTLED and runs.place(c) not in had for c in op_cells(self.new))
        added = (each for each in self.changes if each.detail in (models.ADDED, graphs.ADDED))
        return cells + sum(len(each.opsets) for each in added)

    @property
    def unit(self) -> str:
        return "verdict" if self.old.check or self.new.check else "cell"

    @property
    def ran_in_both(self) -> bool:
        """Whether anything was compared but for cells that neither run supports."""
        if all(run.check and run.check.configurations for run in (self.old, self.new)):
            return True
        old, new = (
            {c.backend for c in run.cells if c.op == GRAPH_OP and c.tried}
            for run in (self.old, self.new)
        )
        if old & new:
            return True
        idle = {runs.place(cell) for cell in self.new.cells if cell.status == "unsupported"}
        return any(
            (change.op, change.backend, change.dtype, opset) not in idle
            for change in self.changes
            if change.kind != "not compared"
            for opset in change.opsets
        )


@dataclass(frozen=True)
class Diff:
    """A stack that only one file has is compared with an empty run."""

    comparisons: tuple[RunComparison, ...]

    def count(self, *kinds: Kind) -> int:
        return sum(comparison.count(kind) for comparison in self.comparisons for kind in kinds)

    @property
    def added(self) -> int:
        return sum(comparison.added for comparison in self.comparisons)

    @property
    def unit(self) -> str:
        return min((comparison.unit for comparison in self.comparisons), default="cell")

    @property
    def unseen(self) -> int:
        """The cells in which a regression could hide."""
        return self.count("not compared") - self.added

    @property
    def problems(self) -> int:
        """The suite's own faults in the new runs. Not all of them show in a cell."""
        return sum(len(comparison.new.problems) for comparison in self.comparisons)

    @property
    def exit_status(self) -> int:
        if self.count(*REGRESSIONS):
            return 1
        if not any(comparison.ran_in_both for comparison in self.comparisons):
            return 2
        return NOT_ALL_CHECKED if self.unseen or self.problems else 0


def where(text: str, opsets: Iterable[int | None]) -> str:
    listed = ",".join(map(str, sorted(opset for opset in opsets if opset is not None)))
    return text + (f", opset {listed}" if listed else "")


def diff(old: Results, new: Results) -> Diff:
    """Of files that hold several runs, the current ones are compared, stack by stack."""
    olds, news = runs.current(runs.runs_in(old)), runs.current(runs.runs_in(new))
    old_names, new_names = runs.stack_names(olds), runs.stack_names(news)
    pairs = _paired(olds, news)
    several = len(olds) + len(news) > 2
    found = [compared(olds[i], news[j], new_names[j] * several) for i, j in sorted(pairs.items())]
    found += [
        compared(run, Results(), f"{old_names[i]}: only in the old results")
        for i, run in enumerate(olds)
        if i not in pairs
    ]
    found += [
        compared(Results(), run, f"{new_names[j]}: only in the new results")
        for j, run in enumerate(news)
        if j not in pairs.values()
    ]
    return Diff(tuple(found))


def compared(old: Results, new: Results, name: str = "") -> RunComparison:
    ids = {alias: entry.id for entry in (*old.ledger, *new.ledger) for alias in entry.aliases}
    old, new = _with_ids(old, ids), _with_ids(new, ids)
    before, after = IndexedRun(old), IndexedRun(new)
    verdicts: dict[runs.CellKey, Verdict] = {}
    steady = defaultdict(list)
    places = (place for place in before.cells | after.cells if place[0] != GRAPH_OP)
    for place in sorted(places, key=lambda place: (*place[:3], place[3] or 0)):
        if place not in before.cells:
            reason = _absence("old", before, place)
            verdicts[place] = without_baseline(reason, None, after.cells[place])
        elif place not in after.cells:
            verdicts[place] = "not compared", _absence("new", after, place)
        elif (was := runs.setup(old, place[1])) != (now := runs.setup(new, place[1])):
            reason = f"the old run has {was}, and the new one {now}"
            verdicts[place] = without_baseline(reason, before.cells[place], after.cells[place])
        else:
            pair = CellPair(before, after, before.cells[place], after.cells[place])
            verdicts[place] = verdict(pair)
            if verdicts[place][0] == "unchanged" and pair.old.tried and pair.new.tried:
                steady[place[:3]].append(pair)
    verdicts |= dict(_less_accurate(old, new, steady))
    verdicts |= dict(models.verdicts(old.check, new.check))
    if new.check and new.partial:
        verdicts["the check", "any backend", "any dtype", None] = "not compared", runs.lack(new)
    opsets = grouped(((kind, *at[:3], detail), at[3]) for at, (kind, detail) in verdicts.items())
    changes = (CellChange(*key[:4], tuple(found), key[4]) for key, found in opsets.items())
    return RunComparison(
        name, old, new, (*changes, *map(_of_graphs, graphs.changes(before, after)))
    )


def _of_graphs(change: graphs.GraphChange) -> CellChange:
    dtypes = ", ".join(change.finding.every_dtype) if change.finding else runs.ANY_DTYPE
    place = GRAPH_OP, change.backend, dtypes, (None,)
    return CellChange(change.kind, *place, change.detail, change.finding)


def _with_ids(run: Results, ids: dict[str, str]) -> Results:
    """A run from before some entries were merged, as if it were from after."""

    def merged(names: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(ids.get(name, name) for name in names))

    return replace(
        run,
        cells=tuple(replace(cell, entries=merged(cell.entries)) for cell in run.cells),
        findings=tuple(
            replace(f, entry=f.entry and ids.get(f.entry, f.entry)) for f in run.findings
        ),
        ledger=tuple(replace(entry, id=ids.get(entry.id, entry.id)) for entry in run.ledger),
    )


def _paired(olds: Sequence[Results], news: Sequence[Results]) -> dict[int, int]:
    """By name, then by versions, and then the only two left, unless their names part them."""
    if len(olds) == len(news) == 1:
        return {0: 0}
    pairs: dict[int, int] = {}
    candidates = sorted(
        itertools.product(enumerate(olds), enumerate(news)),
        key=lambda pair: -len(runs.places(pair[0][1]) & runs.places(pair[1][1])),
    )
    for key in (runs.stack, lambda run: (run.environment.versions, runs.setup_text(run))):
        for (i, old), (j, new) in candidates:
            if i not in pairs and j not in pairs.values() and key(old) == key(new):
                pairs[i] = j
    left = [(o, n) for o, n in candidates if o[0] not in pairs and n[0] not in pairs.values()]
    if len(left) == 1 and not all(run.run.stack for _, run in left[0]):
        pairs[left[0][0][0]] = left[0][1][0]
    return pairs


def _absence(age: str, side: IndexedRun, place: runs.CellKey) -> str:
    if place[1] in side.results.run.missing:
        return f"the backend was not installed for the {age} run"
    if place[1] in side.results.run.not_written.get(place[0], ()):
        return f"the {age} run has no form of the op for this backend"
    return f"not in the {age} run" + (f" ({side.lack})" if side.lack else "")


def _less_accurate(
    old: Results, new: Results, steady: dict[tuple[str, str, str], list[CellPair]]
) -> Iterator[tuple[runs.CellKey, Verdict]]:
    errors = [{(e.op, e.backend, e.dtype): e for e in run.errors} for run in (old, new)]
    totals: list[Counter[tuple[str, str, str]]] = [Counter(), Counter()]
    for total, run in zip(totals, (old, new), strict=True):
        for cell in run.cells:
            total[runs.place(cell)[:3]] += cell.tried
    for key, pairs in steady.items():
        alike = [p for p in pairs if p.old.programs == p.new.programs]
        in_common = min(
            sum(pair.old.tried for pair in alike) / totals[0][key],
            sum(pair.new.tried for pair in alike) / totals[1][key],
        )
        measured = key in errors[0] and key in errors[1] and in_common >= _LEAST_IN_COMMON
        if measured and (text := _growth(errors[0][key], errors[1][key], alike, in_common == 1)):
            yield from ((runs.place(pair.new), ("less accurate", text)) for pair in alike)


def _growth(old: Errors, new: Errors, pairs: list[CellPair], all_in_common: bool) -> str:
    # An element that comes to conform joins the errors, most likely near its bound.
    same_elements = all(
        (p.old.excused, p.old.failed, p.old.tried) == (p.new.excused, p.new.failed, p.new.tried)
        for p in pairs
    )
    if all_in_common and same_elements and all(pair.same_inputs for pair in pairs):
        return accuracy.growth_on_the_same_inputs(old, new)
    # Only a user's module can change without a trace in the environment.
    before, after = pairs[0].before.results, pairs[0].after.results
    if not runs.is_module(before, old.backend) and before.environment == after.environment:
        return ""
    return accuracy.growth_on_other_inputs(old, new)


def _environment(run: Results) -> dict[str, str]:
    names = ("opconform", "python", "platform", "processor")
    found = run.environment.versions | {name: getattr(run.environment, name) for name in names}
    if check := run.check:
        digests = dict.fromkeys(c.inspection.model for c in check.configurations if c.inspection)
        found |= {"model": check.model, "nodes and weights": ", ".join(filter(None, digests))}
        found |= {"original": check.comparison.original} if check.comparison else {}
    return found
