"""What the report's scripts select from and plot."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from reports.format import runs, scales
from reports.format.graph_counts import counts_in
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import STATUSES, Cell, Results, Scope
from reports.html import coverage
from reports.text import wording
from reports.text.causes import Cause


def script_data(
    results: Results,
    backends: Sequence[str],
    causes: Sequence[Cause],
    holes: Mapping[str, Sequence[coverage.GapCells]],
) -> dict[str, Any]:
    """A cell lists its causes and its gaps by number. An op's errors stay packed until they are drawn."""
    every = [hole for found in holes.values() for hole in found]
    keys = [*(cause.anchor for cause in causes), *(hole.key for hole in every)]
    places = [*_places(results, causes), *({runs.place(c) for c in hole.cells} for hole in every)]
    met = grouped((place, number) for number, own in enumerate(places) for place in own)

    def row(c: Cell) -> tuple[Any, ...]:
        where = (backends.index(c.backend), c.dtype, c.opset)
        graphs = [counts_in(results, [c])] if c.op == GRAPH_OP else []
        return *where, c.status, c.cases, c.excused, c.programs, met.get(runs.place(c), ()), *graphs

    cells = grouped((cell.op, row(cell)) for cell in results.cells)
    errors = grouped((e.op, replace(e, needs={}, ordinary_needs={})) for e in results.errors)
    return {
        "backends": backends,
        "dtypes": coverage.dtypes(cell.dtype for cell in results.cells),
        "statuses": STATUSES,
        "scales": {
            "steps": scales.STEPS,
            "zero": scales.ZERO,
            "edges": scales.EDGES,
            "empty": scales.EMPTY,
        },
        "families": list(results.run.families.items()),
        "names": list(results.run.other_names.items()),
        "groups": {
            "backend": list(coverage.backend_families(backends).items()),
            "op": list(coverage.op_families(results).items()),
        },
        "causes": keys,
        "about": [_about(cause) for cause in causes],
        "cells": list(cells.items()),
        "errors": [(op, zlib.compress(msgspec.json.encode(rows))) for op, rows in errors.items()],
    }


def _about(cause: Cause) -> dict[str, Any]:
    """Where it holds, where it was found and how often, and the words that find it."""
    found = (Scope(f.backend, (f.op,), f.every_dtype, f.opsets) for f in cause.findings)
    return {
        "scopes": cause.scoped.scopes if cause.scoped else (),
        "findings": list(found),
        "words": " ".join(dict.fromkeys(_words(cause))),
    }


def _words(cause: Cause) -> Iterator[str]:
    yield from (cause.title, cause.component, cause.level, *cause.node_types)
    yield from (finding.rewrite for finding in cause.findings)
    if entry := cause.entry:
        yield from (entry.id, *entry.aliases, entry.kind, entry.cause, str(cause.grade or ""))
    else:
        yield from (finding.id for finding in cause.findings)
        yield from (name for each in cause.findings for name in each.smallest.case["attrs"])
    if scoped := cause.scoped:
        yield from (*scoped.attributes, *wording.input_lines(scoped.case))
        # An entry for wrong values lists NaN and inf too, for what extreme inputs make of them.
        yield from () if "value" in scoped.symptoms else scoped.symptoms


def _places(results: Results, causes: Sequence[Cause]) -> Iterator[set[runs.CellKey]]:
    """An entry that foresees a crash is met without a finding."""
    excusing = grouped((id, runs.place(cell)) for cell in results.cells for id in cell.entries)
    failing = [cell for cell in results.cells if cell.op == GRAPH_OP and cell.failed]
    for cause in causes:
        of_ops = (f for f in cause.findings if f.op != GRAPH_OP)
        found = {(f.op, f.backend, f.dtype, n) for f in of_ops for n in f.opsets or [None]}
        new = [f for f in cause.findings if not f.entry]
        found |= {runs.place(cell) for f in new for cell in filter(f.may_show_in, failing)}
        yield found.union(excusing.get(cause.entry.id, ()) if cause.entry else ())
