"""Combines the results of separate jobs. The outcome does not depend on their order."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from reports.format.results import (
    Cell,
    Diverging,
    Errors,
    Evidence,
    Finding,
    Known,
    Results,
    overall,
)

T = TypeVar("T")
_Pairs = dict[int, tuple[int, int]]


def merged(parts: Sequence[Results]) -> Results:
    """The environment and the run are those of the first part."""
    kinds = _grouped((item for part in parts for item in part.kinds.items()), lambda item: item[0])
    return replace(
        parts[0],
        partial=any(part.partial for part in parts),
        run=replace(parts[0].run, build_seconds=sum(part.run.build_seconds for part in parts)),
        cells=_each(
            _cell, [c for p in parts for c in p.cells], lambda c: (*_place(c), c.opset or 0)
        ),
        findings=_each(_finding, [f for p in parts for f in p.findings], lambda f: f.id),
        ledger=_each(_known, [k for p in parts for k in p.ledger], lambda k: k.id),
        errors=_each(merged_errors, [e for p in parts for e in p.errors], _place),
        kinds={group[0][0]: _summed(counts for _, counts in group) for group in kinds},
        problems=tuple(sorted({problem for part in parts for problem in part.problems})),
    )


def gravity(evidence: Evidence) -> tuple[float, int, str]:
    return evidence.share or 0.0, -evidence.size, evidence.file


def _place(record: Cell | Errors) -> tuple[str, str, str]:
    return record.op, record.backend, record.dtype


def _grouped(items: Iterable[T], key: Callable[[T], Any]) -> list[list[T]]:
    groups: dict[Any, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [groups[name] for name in sorted(groups)]


def _each(
    combine: Callable[[list[T]], T], items: Iterable[T], key: Callable[[T], Any]
) -> tuple[T, ...]:
    return tuple(combine(group) for group in _grouped(items, key))


def _summed(tables: Iterable[dict[Any, int]]) -> dict[Any, int]:
    total: Counter[Any] = Counter()
    for table in tables:
        total.update(table)
    return dict(sorted(total.items()))


def _cell(cells: list[Cell]) -> Cell:
    counts = ("cases", "excused", "failed", "weak", "programs", "tuned", "declined", "broad")
    gaps = _grouped((gap for cell in cells for gap in cell.gaps), lambda gap: gap.id or gap.message)
    return replace(
        cells[0],
        status=overall([cell.status for cell in cells]),
        entries=tuple(sorted({entry for cell in cells for entry in cell.entries})),
        on_cpu=tuple(sorted({node for cell in cells for node in cell.on_cpu})),
        gaps=tuple(min(group, key=lambda gap: gap.message) for group in gaps),
        **{name: sum(getattr(cell, name) for cell in cells) for name in counts},
    )


def _finding(findings: list[Finding]) -> Finding:
    # A tie in size goes to the shorter text, which has the plainer values.
    least = min(
        findings,
        key=lambda f: (
            f.smallest.size,
            len(str(f.smallest.case)),
            f.smallest.file,
            f.smallest.opset or 0,
        ),
    )
    return replace(
        least,
        count=sum(finding.count for finding in findings),
        opsets=tuple(sorted({opset for finding in findings for opset in finding.opsets})),
        stages=tuple(sorted({stage for finding in findings for stage in finding.stages})),
        worst=max((finding.worst for finding in findings), key=gravity),
    )


def _known(entries: list[Known]) -> Known:
    return replace(
        min(entries, key=lambda entry: ("stale", "confirmed", "not run").index(entry.witness)),
        snippet_sound=tuple(sorted({name for entry in entries for name in entry.snippet_sound})),
        snippet_unsound=dict(sorted(pair for e in entries for pair in e.snippet_unsound.items())),
    )


def merged_errors(rows: list[Errors]) -> Errors:
    if len(rows) == 1:
        return rows[0]
    # A row from an older file has no input or needs, and a tolerance must hold for every element counted.
    complete = rows if all(row.input for row in rows) else []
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
        opsets={
            group[0][0]: _diverging([each for _, each in group])
            for group in _grouped((x for row in rows for x in row.opsets.items()), lambda x: x[0])
        },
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
