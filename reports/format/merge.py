"""Combines the results of separate jobs. The outcome does not depend on their order."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import astuple, replace

from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import (
    Cell,
    Diverging,
    Errors,
    Evidence,
    Finding,
    Known,
    Results,
    Scoped,
    overall,
)

T = TypeVar("T")
_Pairs = dict[int, tuple[int, int]]


def merged(parts: Sequence[Results]) -> Results:
    """The environment and the run are those of the first part."""
    kinds = grouped(item for part in parts for item in part.kinds.items())
    return replace(
        parts[0],
        partial=any(part.partial for part in parts),
        run=replace(parts[0].run, build_seconds=sum(part.run.build_seconds for part in parts)),
        cells=_each(_cell, (((*_place(c), c.opset or 0), c) for p in parts for c in p.cells)),
        findings=_each(_finding, ((f.id, f) for p in parts for f in p.findings)),
        ledger=_each(_known, ((k.id, k) for p in parts for k in p.ledger)),
        in_scope=_each(_scoped, ((s.entry.id, s) for p in parts for s in p.in_scope)),
        errors=_each(merged_errors, ((_place(e), e) for p in parts for e in p.errors)),
        kinds={op: _summed(kinds[op]) for op in sorted(kinds)},
        problems=tuple(sorted({problem for part in parts for problem in part.problems})),
    )


def gravity(evidence: Evidence) -> tuple[float, int, str]:
    return evidence.share or 0.0, -evidence.size, evidence.file


def _place(record: Cell | Errors) -> tuple[str, str, str]:
    return record.op, record.backend, record.dtype


def _each(combine: Callable[[list[T]], T], keyed: Iterable[tuple[Any, T]]) -> tuple[T, ...]:
    """One for each key, in the order of the keys."""
    groups = grouped(keyed)
    return tuple(combine(groups[key]) for key in sorted(groups))


def _summed(tables: Iterable[dict[Any, int]]) -> dict[Any, int]:
    total: Counter[Any] = Counter()
    for table in tables:
        total.update(table)
    return dict(sorted(total.items()))


def _cell(cells: list[Cell]) -> Cell:
    counts = (
        "cases",
        "excused",
        "failed",
        "weak",
        "programs",
        "tuned",
        "declined",
        "broad",
        "rewritten",
    )
    gaps = ((gap.id or gap.message, gap) for cell in cells for gap in cell.gaps)
    return replace(
        cells[0],
        status=overall([cell.status for cell in cells]),
        entries=tuple(sorted({entry for cell in cells for entry in cell.entries})),
        on_cpu=tuple(sorted({node for cell in cells for node in cell.on_cpu})),
        unjudged=tuple(sorted({kind for cell in cells for kind in cell.unjudged})),
        gaps=_each(lambda group: min(group, key=lambda gap: gap.message), gaps),
        **{name: sum(getattr(cell, name) for cell in cells) for name in counts},
    )


def _finding(findings: list[Finding]) -> Finding:
    """A graph's other inputs come with other nodes, so only its smallest is kept."""
    plainest = min(findings, key=lambda finding: _plainness(finding.smallest))
    worst = max((finding.worst for finding in findings), key=gravity)
    return replace(
        plainest,
        count=sum(finding.count for finding in findings),
        opsets=tuple(sorted({opset for finding in findings for opset in finding.opsets})),
        dtypes=tuple(sorted({dtype for finding in findings for dtype in finding.dtypes})),
        first=min((each.first for each in findings if each.first is not None), default=None),
        stages=tuple(sorted({stage for finding in findings for stage in finding.stages})),
        worst=plainest.worst if plainest.op == GRAPH_OP else worst,
    )


def _plainness(evidence: Evidence) -> tuple[int, int, int, str, int]:
    """A tie in size goes to the shorter text, which has the plainer values."""
    nodes = len(evidence.case.get("nodes", ()))
    return nodes, evidence.size, len(str(evidence.case)), evidence.file, evidence.opset or 0


def _known(entries: list[Known]) -> Known:
    return replace(
        min(entries, key=lambda entry: ("stale", "confirmed", "not run").index(entry.witness)),
        snippet_sound=tuple(sorted({name for entry in entries for name in entry.snippet_sound})),
        snippet_unsound=dict(sorted(pair for e in entries for pair in e.snippet_unsound.items())),
        error=max((entry.error for entry in entries if entry.error is not None), default=None),
    )


def _scoped(parts: list[Scoped]) -> Scoped:
    scopes = {scope for part in parts for scope in part.scopes}
    return replace(parts[0], scopes=tuple(sorted(scopes, key=astuple)))


def merged_errors(rows: list[Errors]) -> Errors:
    if len(rows) == 1:
        return rows[0]
    # A row from an older file has no input or needs, and a tolerance must hold for every element counted.
    complete = rows if all(row.input for row in rows) else []
    opsets = grouped(item for row in rows for item in row.opsets.items())
    return replace(
        rows[0],
        ulps=_summed(row.ulps for row in rows),
        worst_ulp=max(row.worst_ulp for row in rows),
        worst_share=max(row.worst_share for row in rows),
        input=min(row.input for row in rows),
        within=_highest(row.within for row in rows),
        beyond=_highest(row.beyond for row in rows),
        not_finite=_summed(row.not_finite for row in rows),
        needs=_widest_pairs(row.needs for row in complete),
        ordinary_needs=_widest_pairs(row.ordinary_needs for row in complete),
        opsets={opset: _diverging(opsets[opset]) for opset in sorted(opsets)},
    )


def _diverging(parts: list[Diverging]) -> Diverging:
    if len(parts) == 1:
        return parts[0]
    return Diverging(_highest(p.beyond for p in parts), _summed(p.not_finite for p in parts))


def _highest(tables: Iterable[dict[int, T]]) -> dict[int, T]:
    """For each key, the highest value."""
    return dict(sorted(item for table in tables for item in table.items()))


def _widest_pairs(tables: Iterable[_Pairs]) -> _Pairs:
    """For each key, the highest first number and the highest second."""
    found: _Pairs = {}
    for key, (first, second) in sorted(item for table in tables for item in table.items()):
        found[key] = first, max(second, found[key][1]) if key in found else second
    return found
