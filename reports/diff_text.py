"""A diff for the terminal, and as Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from reports import runs, wording
from reports.diff import KINDS, REGRESSIONS, Change, Comparison, Diff
from reports.results import Results

_MOST_LINES = 12
_MOST_ROWS = 100  # GitHub refuses a job summary of more than 1 MB.


def headline(diff: Diff) -> str:
    if diff.exit_status == 2:
        return "NOTHING IN COMMON: no cell was checked by both runs"
    counts = [f"{diff.count(kind):,} {kind}" for kind in REGRESSIONS if diff.count(kind)]
    return f"REGRESSION: {', '.join(counts)}" if counts else "OK: no regression"


def described(run: Results) -> str:
    profile = run.run.profile and f"{run.run.profile} profile"
    facts = [run.run.started, f"seed {run.run.seed}", profile, runs.lack(run)]
    return ", ".join(filter(None, [*facts, wording.counted(len(run.cells), "cell")]))


def listed(comparison: Comparison) -> dict[str, list[Change]]:
    """The changes that get a row each. Of the unchanged cells, those are the ones with a remark."""
    found = {kind: [c for c in comparison.of(kind) if c.detail] for kind in KINDS[:-1]}
    return {kind: changes for kind, changes in found.items() if changes}


def not_compared(comparison: Comparison) -> list[str]:
    cells: Counter[str] = Counter()
    for change in comparison.of("not compared"):
        cells[change.detail] += len(change.opsets)
    return [f"{wording.counted(count, 'cell')}: {reason}" for reason, count in cells.most_common()]


def counts(comparison: Comparison) -> str:
    return "Cells: " + ", ".join(f"{comparison.count(kind):,} {kind}" for kind in KINDS) + "."


def terminal(diff: Diff) -> str:
    lines = []
    for comparison in diff.comparisons:
        lines += [f"== {comparison.name}"] if comparison.name else []
        lines += [f"old: {described(comparison.old)}", f"new: {described(comparison.new)}"]
        lines += [f"  {name}: {old} → {new}" for name, old, new in comparison.versions]
        for kind, changes in listed(comparison).items():
            most = 3 if kind == "unchanged" else _MOST_LINES
            lines += ["", f"{kind.capitalize()}:"]
            lines += [
                f"  {c.op} on {c.backend} ({c.where}): {c.detail[:200]}" for c in changes[:most]
            ]
            lines += [f"  {rest}" for rest in _rest(changes, most)]
        if reasons := not_compared(comparison):
            lines += ["", "Not compared:", *(f"  {reason}" for reason in reasons)]
        lines += ["", counts(comparison)]
    lines += [*(f"Not compared: {text}" for text in diff.unpaired), headline(diff)]
    return "".join(one_line(line) + "\n" for line in lines)


def markdown(diff: Diff) -> str:
    blocks = [f"## {headline(diff)}", *(f"Not compared: {code(text)}" for text in diff.unpaired)]
    for comparison in diff.comparisons:
        blocks += [f"### {code(comparison.name)}"] if comparison.name else []
        old, new = code(described(comparison.old)), code(described(comparison.new))
        blocks += [counts(comparison), f"- Old: {old}\n- New: {new}"]
        if comparison.versions:
            blocks.append(table(("changed", "old", "new"), comparison.versions))
        for kind, changes in listed(comparison).items():
            rows = [(c.op, c.backend, c.where, c.detail) for c in changes[:_MOST_ROWS]]
            blocks += [f"#### {kind.capitalize()}", table(("op", "backend", "where", "what"), rows)]
            blocks += _rest(changes, _MOST_ROWS)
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


def _rest(changes: Sequence[Change], shown: int) -> list[str]:
    rest = len(changes) - shown
    return [f"... and {rest:,} more; the HTML diff lists them all"] if rest > 0 else []
