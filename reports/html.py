"""The HTML report: one file that works offline."""

from collections import defaultdict

import jinja2

from reports import wording
from reports.draft import draft_entry
from reports.results import Cell, Gap, Results, overall


def page(results: Results, folder: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    matrix: defaultdict[str, defaultdict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in results.cells:
        matrix[cell.op][cell.backend].append(cell)
    return environment.get_template("report.html").render(
        results=results,
        folder=folder,
        matrix=matrix,
        gaps=_gaps(results),
        backends=sorted({cell.backend for cell in results.cells}, key=lambda b: (b != "torch", b)),
        overall=overall,
        draft_entry=draft_entry,
        wording=wording,
    )


def _gaps(results: Results) -> dict[str, dict[tuple[str, str], list[tuple[Cell, Gap]]]]:
    """For each op, the cells that share a backend and a reason."""
    found: dict[str, dict[tuple[str, str], list[tuple[Cell, Gap]]]] = {}
    for cell in results.cells:
        for gap in cell.gaps:
            key = (cell.backend, gap.id or gap.message)
            found.setdefault(cell.op, {}).setdefault(key, []).append((cell, gap))
    return found
