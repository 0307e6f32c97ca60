"""The one-screen verdict, and a finding in full."""

import textwrap

from reports.format.graph_counts import graph_counts, op_cells
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Evidence, Finding, Results, Status, overall, overall_by_column
from reports.format.runs import backend_order
from reports.format.sketches import sketch_of
from reports.text import wording
from reports.text.saved import SavedReport

_MOST_ROWS = 10
_MOST_FINDINGS = 3
_WIDTH = 100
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
    lines += [*_paragraph(_matrix(results)), *_paragraph(_graphs(results))]
    for finding in _varied(results.new)[:_MOST_FINDINGS]:
        lines += [_title(finding), *_few_nodes(finding), f"  {finding.smallest.detail[:200]}"]
        lines += [f"  {line}" for line in saved.replay_lines(finding)]
    if len(results.new) > _MOST_FINDINGS:
        lines.append(f"... and {len(results.new) - _MOST_FINDINGS} more")
    lines += results.problems[:1] if saved.why_not else []  # No page holds its traceback.
    lines += [p.strip().splitlines()[-1][:200] for p in results.problems[:_MOST_FINDINGS]]
    lines += _notes(results)
    run = results.run
    lines += [
        f"{wording.cell_counts(results)}. Seed {run.seed}, {run.seconds:.0f} s.",
        *(f"{text}." for text in [wording.case_counts(results)] if text),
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
    is_graph = finding.op == GRAPH_OP
    listed = wording.ranges(finding.opsets, ",") if is_graph else ",".join(map(str, finding.opsets))
    scope = wording.some(finding.every_dtype) + f", opset {listed}" * bool(listed)
    count = wording.counted(finding.count, "graph" if is_graph else "case")
    return f"{finding.subject} on {finding.backend} ({scope}): {finding.symptom}, in {count}"


def _few_nodes(finding: Finding) -> list[str]:
    if not (graph := sketch_of(finding.smallest.case)):
        return []
    lines = textwrap.wrap(
        wording.in_one_line(graph),
        _WIDTH,
        max_lines=2,
        placeholder=" ...",
        initial_indent="  ",
        subsequent_indent="    ",
    )
    return lines + [f"  at fault: the rewrite {finding.rewrite}"] * bool(finding.rewrite)


def _evidence(label: str, evidence: Evidence) -> list[str]:
    lines = [f"  {label}: {evidence.detail}"]
    lines += [f"    {line}" for line in wording.input_lines(evidence.case)]
    at = f" at {list(evidence.at)}" if evidence.at is not None else ""
    for name in ("expected", "actual", "bound"):
        if (value := getattr(evidence, name)) is not None:
            lines.append(f"    {name}{at}: {wording.brief(value)}")
    if evidence.rewritten:
        lines.append(f"  rewritten: {wording.in_one_line(evidence.rewritten)[:2000]}")
    return lines


def _varied(findings: list[Finding]) -> list[Finding]:
    """One finding for each op first, and for each backend of graphs, since only a few are shown."""
    plainest = sorted(findings, key=lambda f: (f.dtype != "float32", f.smallest.size, f.id))
    kinds = grouped(((f.op, f.backend * (f.op == GRAPH_OP)), f.id) for f in plainest)
    turns = {id: turn for ids in kinds.values() for turn, id in enumerate(ids)}
    return sorted(plainest, key=lambda finding: turns[finding.id])


def _paragraph(lines: list[str]) -> list[str]:
    return [*lines, ""] if lines else []


def _graphs(results: Results) -> list[str]:
    """A row for each backend that was given generated graphs."""
    names = [[each.backend, _WORDS[each.status]] for each in graph_counts(results)]
    rows = zip([["graphs on", ""], *names], wording.graph_table(results), strict=True)
    return wording.aligned([start + counts for start, counts in rows], "  ") if names else []


def _matrix(results: Results) -> list[str]:
    """A row for each op. Where they would not fit a screen, only the gravest get one."""
    if not (statuses := grouped(((c.op, c.backend), c.status) for c in op_cells(results))):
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
    told = wording.headline(results)
    remarks = (wording.unjudged_nodes(results), wording.idle_passes(results))
    notes += [f"{remark}." for remark in remarks if remark not in told]
    if not results.checked_anything:
        reasons = dict.fromkeys(gap.message for cell in results.cells for gap in cell.gaps)
        notes += [f"Unsupported: {reason}" for reason in list(reasons)[:2]]
    elif declined := [cell for cell in results.cells if cell.declined]:
        reasons = dict.fromkeys(
            f"{c.backend if c.op == GRAPH_OP else c.op}: {gap.message}"
            for c in declined
            for gap in c.gaps
        )
        notes += [f"Declined by {reason}" for reason in list(reasons)[:2]]
    return [textwrap.shorten(note, 240, placeholder=" ...") for note in notes]
