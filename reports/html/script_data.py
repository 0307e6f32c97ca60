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
from reports.format.results import STATUSES, Cell, Results
from reports.html import coverage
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
        "causes": keys,
        "cells": list(cells.items()),
        "errors": [(op, zlib.compress(msgspec.json.encode(rows))) for op, rows in errors.items()],
    }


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
