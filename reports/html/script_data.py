"""What the report's scripts select from and plot."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from reports.format import runs, scales
from reports.format.results import STATUSES, Results
from reports.html import coverage
from reports.text.causes import Cause


def script_data(
    results: Results,
    backends: Sequence[str],
    causes: Sequence[Cause],
    holes: Mapping[str, Sequence[coverage.Hole]],
) -> dict[str, Any]:
    """A cell lists its causes and its gaps by number. An op's errors stay packed until they are drawn."""
    every = [hole for found in holes.values() for hole in found]
    keys = [*(cause.anchor for cause in causes), *(hole.key for hole in every)]
    places = [*_places(results, causes), *({runs.place(c) for c in hole.cells} for hole in every)]
    met, cells, errors = defaultdict(list), defaultdict(list), defaultdict(list)
    for number, own in enumerate(places):
        for place in own:
            met[place].append(number)
    for c in results.cells:
        counts = (c.cases, c.excused, c.programs)
        cells[c.op].append(
            (backends.index(c.backend), c.dtype, c.opset, c.status, *counts, met[runs.place(c)])
        )
    for e in results.errors:
        errors[e.op].append(msgspec.structs.replace(e, needs={}, ordinary_needs={}))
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


def _places(results: Results, causes: Sequence[Cause]) -> Iterator[set[runs.Place]]:
    """An entry that foresees a crash is met without a finding."""
    excusing = defaultdict(set)
    for cell in results.cells:
        for entry in cell.entries:
            excusing[entry].add(runs.place(cell))
    for cause in causes:
        found = {(f.op, f.backend, f.dtype, n) for f in cause.findings for n in f.opsets or [None]}
        yield found | (excusing[cause.entry.id] if cause.entry else set())
