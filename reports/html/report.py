"""The HTML report: it works offline."""

import base64
import re
import shlex
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

import msgspec
from markupsafe import Markup

from reports.compare import tolerances
from reports.format import scales
from reports.format.results import STATUSES, Cell, Errors, Finding, Results
from reports.html import boxes, coverage, layer_rows
from reports.html.pages import render
from reports.text import check_text, layer_text
from reports.text.causes import Cause, anchor, known_causes, new_causes

_DEFAULT_FOLDER = PurePath("conformance-report")
_FINDINGS_BYTES = 2_500_000  # With Plotly and a nightly run's tables, the page stays under 10 MB.


class _Allowance:
    """The bytes left for findings in full. Later ones get a line, and new ones come first."""

    def __init__(self) -> None:
        self.left = _FINDINGS_BYTES

    def spend(self, html: Markup) -> Markup:
        self.left -= len(html.encode(errors="replace"))
        return html


def page(
    results: Results,
    folder: str,
    sections: Sequence[tuple[str, Markup]] = (),
    draft: PurePath | None = None,
) -> str:
    """Each of `sections` is a title and a body, which may hold `plots.plot`s."""
    layers = {
        "results": results,
        "folder": folder,
        "layer_text": layer_text,
        "layer_rows": layer_rows,
    }
    if results.check and results.check.is_onnx:
        return render("model.html", **layers)
    new, known = new_causes(results), known_causes(results)
    table = tolerances.rows(results)
    places: list[Cell | Errors] = [*results.cells, *results.errors]
    backends = coverage.backends(place.backend for place in places)
    return render(
        "report.html",
        **layers,
        sections=sections,
        new=new,
        draft=draft,
        known=known,
        components=Counter(cause.component for cause in known).most_common(),
        causes_of=_by_op([*new, *known]),
        matrix=coverage.matrix(results),
        holes=coverage.holes(results),
        counts=coverage.shortfalls(results),
        backends=backends,
        dtypes=coverage.dtypes(place.dtype for place in places),
        opsets=sorted({cell.opset for cell in results.cells if cell.opset is not None}),
        statuses=STATUSES,
        measured={errors.op for errors in results.errors},
        table=table,
        csv=base64.b64encode(tolerances.as_csv(table).encode()).decode(),
        data=_script_data(results, backends),
        allowance=_Allowance(),
        anchor=anchor,
        boxes=boxes,
        check_text=check_text,
        coverage=coverage,
        scales=scales,
        in_folder=lambda file: str(PurePath(folder, file)),
        repro=lambda id: _repro_command(id, folder, results.findings),
        is_link=re.compile(r"https?://\S+", re.IGNORECASE).fullmatch,
    )


def _repro_command(id: str, folder: str, findings: Sequence[Finding]) -> str:
    options = [] if PurePath(folder) == _DEFAULT_FOLDER else ["--results", folder]
    if options and folder.startswith("-"):
        options[1] = f"./{folder}"
    own = next((each.options for each in findings if id in (each.id, each.entry)), ())
    options += [option for option in own if option.startswith("--op=")]
    words = [*options, "--", id] if id.startswith("-") else [id, *options]
    return shlex.join(["opconform", "repro", *words])


def _by_op(causes: Sequence[Cause]) -> dict[str, list[Cause]]:
    found = defaultdict(list)
    for cause in causes:
        for exhibit in cause.exhibits:
            found[exhibit.smallest.op].append(cause)
    return found


def _script_data(results: Results, backends: Sequence[str]) -> dict[str, Any]:
    """What report.js filters and plots. An op's errors stay packed until they are drawn."""
    numbers = {name: number for number, name in enumerate(backends)}
    cells, errors = defaultdict(list), defaultdict(list)
    for c in results.cells:
        cells[c.op].append((numbers[c.backend], c.dtype, c.opset, c.status, c.cases, c.excused))
    for e in results.errors:
        row = msgspec.structs.replace(e, needs={}, ordinary_needs={})
        errors[e.op].append(row)
    return {
        "backends": backends,
        "dtypes": coverage.dtypes(cell.dtype for cell in results.cells),
        "statuses": STATUSES,
        "scales": {"steps": scales.STEPS, "zero": scales.ZERO, "edges": scales.EDGES},
        "cells": list(cells.items()),
        "errors": [(op, zlib.compress(msgspec.json.encode(rows))) for op, rows in errors.items()],
    }
