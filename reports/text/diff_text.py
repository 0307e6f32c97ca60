"""A diff for the terminal, and as Markdown."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reports.compare.diff import KINDS, REGRESSIONS, CellChange, Diff, RunComparison, where
from reports.format import runs
from reports.format.grouping import grouped
from reports.format.results import Results
from reports.text import wording

_MOST_GROUPS = 12
_MOST_NAMES = 4
_MOST_ROWS = 100  # GitHub refuses a job summary of more than 1 MB.


@dataclass(frozen=True)
class ChangeGroup:
    """The changes that have one description, which is mostly one cause."""

    detail: str
    changes: Sequence[CellChange]

    @property
    def cells(self) -> int:
        return sum(len(change.opsets) for change in self.changes)

    @property
    def ops(self) -> str:
        return _some(change.op for change in self.changes)

    @property
    def backends(self) -> str:
        return _some(change.backend for change in self.changes)

    @property
    def opsets(self) -> set[int | None]:
        return {opset for change in self.changes for opset in change.opsets}

    @property
    def where(self) -> str:
        return where(_some(change.dtype for change in self.changes), self.opsets)


def headline(diff: Diff) -> str:
    if diff.exit_status == 2:
        return "NOTHING IN COMMON: no cell was checked by both runs"
    counts = [f"{diff.count(kind):,} {kind}" for kind in REGRESSIONS if diff.count(kind)]
    if counts:
        return f"REGRESSION: {', '.join(counts)}"
    if diff.unseen:
        return f"NOT ALL COMPARED: a regression could hide in {wording.counted(diff.unseen, diff.unit)}"
    if diff.problems:
        return "NOT ALL COMPARED: the suite itself broke in the new run"
    if diff.added:
        added = wording.counted(diff.added, f"more {diff.unit}")
        return f"OK: no regression in the {diff.unit}s of both runs, and no failure in the new run's {added}"
    return "OK: no regression"


def extent(diff: Diff) -> str:
    """How much the verdict rests on. A share that is not all never rounds to 100%."""
    total, left = diff.count(*KINDS), diff.count("not compared")
    if not left:
        return f"Everything was compared: {wording.counted(total, diff.unit)}." if total else ""
    share = math.floor(1000 * (total - left) / total) / 10
    percent = f"{share:g}%" if share or left == total else "under 0.1%"
    return f"Only {total - left:,} of {wording.counted(total, diff.unit)} could be compared ({percent})."


def described(run: Results) -> str:
    profile = run.run.profile and f"{run.run.profile} profile"
    facts = [run.run.started, f"seed {run.run.seed}", profile, runs.setup_text(run), runs.lack(run)]
    size = f"a check of {run.check.model}" if run.check else wording.counted(len(run.cells), "cell")
    return ", ".join(filter(None, [*facts, size]))


def named(run: Results) -> str:
    if run == Results():
        return "none"
    return (f"{run.run.stack} stack, " if run.run.stack else "") + described(run)


def _by_detail(changes: Iterable[CellChange]) -> list[ChangeGroup]:
    """The largest first."""
    found = grouped((change.detail, change) for change in changes)
    return sorted((ChangeGroup(*item) for item in found.items()), key=lambda group: -group.cells)


def listed(comparison: RunComparison) -> dict[str, list[ChangeGroup]]:
    """The groups that get a row each. Of the unchanged cells, those are the ones with a remark."""
    found = {kind: _by_detail(c for c in comparison.of(kind) if c.detail) for kind in KINDS[:-1]}
    return {kind: groups for kind, groups in found.items() if groups}


def not_compared(comparison: RunComparison) -> list[str]:
    """Stacks differ in their newest opset, so a reason that holds at few opsets names them."""
    return [
        where(
            f"{wording.counted(group.cells, comparison.unit)}: {group.detail}"
            + f" ({group.ops} on {group.backends})" * (comparison.unit != "cell"),
            group.opsets if None not in group.opsets and len(group.opsets) <= _MOST_NAMES else (),
        )
        for group in _by_detail(comparison.of("not compared"))
    ]


def counts(comparison: RunComparison) -> str:
    kinds = [
        k for k in KINDS if comparison.unit == "cell" or comparison.count(k) or "support" not in k
    ]
    told = ", ".join(f"{comparison.count(kind):,} {kind}" for kind in kinds)
    return f"{comparison.unit.capitalize()}s: {told}."


def subject(comparison: RunComparison) -> str:
    """The heading of the first column."""
    return "op" if comparison.unit == "cell" else "of"


def terminal(diff: Diff) -> str:
    lines = []
    for comparison in diff.comparisons:
        lines += [f"== {comparison.name}"] if comparison.name else []
        unit = comparison.unit
        lines += [f"old: {named(comparison.old)}", f"new: {named(comparison.new)}"]
        lines += [f"  {name}: {old} → {new}" for name, old, new in comparison.versions]
        for kind, groups in listed(comparison).items():
            most = 3 if kind == "unchanged" else _MOST_GROUPS
            lines += ["", f"{kind.capitalize()}:"]
            for group in groups[:most]:
                lines += [f"  {wording.counted(group.cells, unit)}: {group.detail[:200]}"]
                lines += [f"      {group.ops} on {group.backends} ({group.where})"]
            lines += [f"  {rest}" for rest in _rest(groups, most, unit)]
        if reasons := not_compared(comparison):
            lines += ["", "Not compared:", *(f"  {reason}" for reason in reasons)]
        lines += ["", counts(comparison)]
    lines.append(headline(diff))
    return "".join(one_line(line) + "\n" for line in lines)


def markdown(diff: Diff) -> str:
    blocks = [f"## {headline(diff)}"]
    for comparison in diff.comparisons:
        blocks += [f"### {code(comparison.name)}"] if comparison.name else []
        unit, header = comparison.unit, (subject(comparison), "backend", "where", "what")
        old, new = code(named(comparison.old)), code(named(comparison.new))
        blocks += [counts(comparison), f"- Old: {old}\n- New: {new}"]
        if comparison.versions:
            blocks.append(table(("changed", "old", "new"), comparison.versions))
        for kind, groups in listed(comparison).items():
            rows = [
                (g.ops, g.backends, f"{wording.counted(g.cells, unit)}: {g.where}", g.detail)
                for g in groups[:_MOST_ROWS]
            ]
            blocks += [f"#### {kind.capitalize()}", table(header, rows)]
            blocks += _rest(groups, _MOST_ROWS, unit)
        if reasons := not_compared(comparison):
            blocks += ["#### Not compared", "\n".join(f"- {code(text)}" for text in reasons)]
    return "\n\n".join(blocks) + "\n"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = ([code(text).replace("|", "\\|") for text in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *cells))


def code(text: str) -> str:
    """A code span, in which no link, mention or tag is read.

    Renderers disagree on backticks, tags and backslashes inside tables, so those are respelled.
    """
    text = one_line(text if len(text) <= 300 else text[:299] + "…")
    text = re.sub(r"\\(?=\||$)", "⧵", text).translate(str.maketrans("`<>", "'‹›"))
    return f"`{text}`" if text.strip() else ""


def one_line(text: str) -> str:
    return wording.printable(text.replace("\n", " "))


def _some(names: Iterable[str]) -> str:
    return wording.some(sorted(set(names)), _MOST_NAMES)


def _rest(groups: Sequence[ChangeGroup], shown: int, unit: str) -> list[str]:
    rest = sum(group.cells for group in groups[shown:])
    more = wording.counted(rest, f"more {unit}")
    return [f"... and {more}; the HTML diff lists them all"] if rest else []
