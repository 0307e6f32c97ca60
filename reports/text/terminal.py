"""The one-screen verdict, and a finding in full."""

import textwrap

from reports.format.grouping import grouped
from reports.format.results import Evidence, Finding, Results, Status, overall, overall_by_column
from reports.format.runs import backend_order
from reports.text import wording
from reports.text.saved import SavedReport

_MOST_ROWS = 10
_MOST_FINDINGS = 3
_WORDS: dict[Status | None, str] = {
    "pass": "pass",
    "known": "known",
    "fail": "FAIL",
    "error": "ERROR",
    "unchecked": "unchecked",
    "unsupported": "-",
    None: "",
}


def verdict(results: Results, saved: SavedReport) -> str:
    """New findings make it long, so then it both starts and ends with the headline."""
    lines = [wording.headline(results), ""] if results.new else []
    lines += [*_matrix(results), ""]
    for finding in _varied(results.new)[:_MOST_FINDINGS]:
        lines += [_title(finding), f"  {finding.smallest.detail[:200]}"]
        lines += [f"  {line}" for line in saved.replay_lines(finding)]
    if len(results.new) > _MOST_FINDINGS:
        lines.append(f"... and {len(results.new) - _MOST_FINDINGS} more")
    lines += results.problems[:1] if saved.why_not else []  # No page holds its traceback.
    lines += [p.strip().splitlines()[-1][:200] for p in results.problems[:_MOST_FINDINGS]]
    lines += _notes(results)
    run = results.run
    lines += [
        f"{wording.cell_counts(results)}. Seed {run.seed}, {run.seconds:.0f} s.",
        f"{wording.case_counts(results)}.",
        *saved.lines,
        wording.headline(results),
    ]
    return wording.printable("\n".join(lines))


def finding_text(finding: Finding, folder: str) -> str:
    lines = [_title(finding), *_evidence("smallest", finding.smallest)]
    if finding.worst.file != finding.smallest.file and finding.worst.share:
        lines.append(f"  worst: {finding.worst.detail}")
    if finding.blame:
        lines.append(f"  at fault: {finding.blame}")
    lines.append(f"  replay: {wording.replay_command(finding, finding.smallest, folder)}")
    return wording.printable("\n".join(lines))


def _title(finding: Finding) -> str:
    opsets = f", opset {','.join(map(str, finding.opsets))}" if finding.opsets else ""
    where = f"{finding.op} on {finding.backend} ({finding.dtype}{opsets})"
    return f"{where}: {finding.symptom}, in {wording.counted(finding.count, 'case')}"


def _evidence(label: str, evidence: Evidence) -> list[str]:
    lines = [f"  {label}: {evidence.detail}"]
    lines += [f"    {line}" for line in wording.input_lines(evidence.case)]
    at = f" at {list(evidence.at)}" if evidence.at is not None else ""
    for name in ("expected", "actual", "bound"):
        if (value := getattr(evidence, name)) is not None:
            lines.append(f"    {name}{at}: {wording.brief(value)}")
    return lines


def _varied(findings: list[Finding]) -> list[Finding]:
    """One finding for each op first, since only a few are shown."""
    plainest = sorted(findings, key=lambda f: (f.dtype != "float32", f.smallest.size, f.id))
    by_op = grouped((finding.op, finding.id) for finding in plainest)
    return sorted(plainest, key=lambda finding: by_op[finding.op].index(finding.id))


def _matrix(results: Results) -> list[str]:
    """A row for each op. Where they would not fit a screen, only the gravest get one."""
    if not (statuses := grouped(((c.op, c.backend), c.status) for c in results.cells)):
        return []
    backends = sorted({backend for _, backend in statuses}, key=backend_order)
    rows = {
        op: [overall(statuses[op, b]) if (op, b) in statuses else None for b in backends]
        for op, _ in statuses
    }
    if len(rows) > _MOST_ROWS:
        failing = [op for op, row in rows.items() if "fail" in row or "error" in row]
        shown = {op: rows.pop(op) for op in failing[: _MOST_ROWS - 4]}
        rest = f"{len(rows)} {'other ' if shown else ''}ops"
        rows = shown | {rest: overall_by_column(rows.values())}
    split = [name.rpartition("-")[::2] for name in backends]  # A runtime above its source.
    table = [["", *(part[i] for part in split)] for i in (0, 1) if any(part[i] for part in split)]
    table += [[op, *(_WORDS[status] for status in row)] for op, row in rows.items()]
    return wording.aligned(table, " ")


def _notes(results: Results) -> list[str]:
    notes = wording.notes(results)
    if met := {finding.entry for finding in results.findings if finding.entry}:
        notes.append(
            f"Known: {wording.counted(len(met), 'divergence')} from the ledger; see the report."
        )
    if results.stale:
        notes.append(f"Stale in the ledger: {', '.join(entry.id for entry in results.stale)}")
    if results.run.missing:
        notes.append(f"NOT CHECKED: {wording.missing_backends(results)}")
    if unwritten := sum(map(len, results.run.not_written.values())):
        notes.append(
            f"Not counted: {wording.counted(unwritten, 'pair')} of op and backend with no form written."
        )
    if not results.checked_anything:
        reasons = dict.fromkeys(gap.message for cell in results.cells for gap in cell.gaps)
        notes += [f"Unsupported: {reason}" for reason in list(reasons)[:2]]
    elif declined := [cell for cell in results.cells if cell.declined]:
        reasons = dict.fromkeys(f"{c.op}: {gap.message}" for c in declined for gap in c.gaps)
        notes += [f"Declined by {reason}" for reason in list(reasons)[:2]]
    return [textwrap.shorten(note, 240, placeholder=" ...") for note in notes]
