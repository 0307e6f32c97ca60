"""The HTML report: one file that works offline."""

from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from reports.draft import draft_entry
from reports.pages import render
from reports.results import Cell, Gap, Results, overall


def page(results: Results, folder: str, sections: Sequence[tuple[str, Markup]] = ()) -> str:
    matrix: defaultdict[str, defaultdict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in results.cells:
        matrix[cell.op][cell.backend].append(cell)
    return render(
        "report.html",
        sections=sections,
        results=results,
        folder=folder,
        matrix=matrix,
        gaps=_gaps(results),
        backends=sorted({cell.backend for cell in results.cells}, key=lambda b: (b != "torch", b)),
        overall=overall,
        draft_entry=draft_entry,
    )


def _gaps(results: Results) -> dict[str, dict[tuple[str, str], list[tuple[Cell, Gap]]]]:
    """For each op, the cells that share a backend and a reason."""
    found: dict[str, dict[tuple[str, str], list[tuple[Cell, Gap]]]] = {}
    for cell in results.cells:
        for gap in cell.gaps:
            key = (cell.backend, gap.id or gap.message)
            found.setdefault(cell.op, {}).setdefault(key, []).append((cell, gap))
    return found
