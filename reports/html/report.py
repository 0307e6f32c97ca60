"""The HTML report: it works offline."""

import base64
from collections.abc import Sequence

from markupsafe import Markup

from reports.compare import tolerances
from reports.format import runs, scales
from reports.format.graph_counts import graph_counts, op_cells
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import STATUSES, Cell, Errors, Results
from reports.html import boxes, coverage, graph_drawing
from reports.html.pages import render
from reports.html.script_data import script_data
from reports.text import check_text, compiled_text, layer_text
from reports.text.causes import anchor, known_causes, new_causes

_FINDINGS_BYTES = (
    2_500_000  # With the plots and a nightly run's tables, the page stays under 10 MB.
)


class _Allowance:
    """The bytes left for findings in full. Later ones get a line, and new ones come first."""

    def __init__(self) -> None:
        self.left = _FINDINGS_BYTES

    def spend(self, html: Markup) -> Markup:
        self.left -= len(html.encode(errors="replace"))
        return html


def page(results: Results, sections: Sequence[tuple[str, Markup]] = (), draft: str = "") -> str:
    """Each of `sections` is a title and a body, which may hold `plots.plot`s. `draft` is the path
    of a ledger, from the page's folder.
    """
    layers = {
        "results": results,
        "layer_text": layer_text,
        "layer_rows": layer_text.table_rows,
        "check_text": check_text,
        "compiled_text": compiled_text,
        "draft": draft,
    }
    if results.check and results.check.is_onnx:
        return render("model.html", **layers)
    new, known = new_causes(results), known_causes(results)
    table, holes = tolerances.rows(results), coverage.holes(results)
    places: list[Cell | Errors] = [*results.cells, *results.errors]
    scopes = [scope for each in results.in_scope for scope in each.scopes]
    backends = runs.in_order(results, [*(p.backend for p in places), *(s.backend for s in scopes)])
    opsets = {cell.opset for cell in results.cells if cell.opset is not None}
    return render(
        "report.html",
        **layers,
        sections=sections,
        new=new,
        known=known,
        levels=grouped((cause.level, cause) for cause in known),
        causes_of=grouped((op, cause) for cause in (*new, *known) for op in cause.ops),
        graph_op=GRAPH_OP,
        graph_counts=graph_counts(results),
        graph_drawing=graph_drawing,
        op_statuses={cell.status for cell in op_cells(results)},
        op_backends=coverage.backends(cell.backend for cell in op_cells(results)),
        matrix=coverage.matrix(results),
        families=coverage.families(results),
        holes=holes,
        counts=coverage.shortfalls(results),
        backends=backends,
        dtypes=coverage.dtypes(place.dtype for place in places),
        opsets=sorted(opsets.union(*(scope.opsets for scope in scopes))),
        statuses=STATUSES,
        measured={errors.op for errors in results.errors},
        table=table,
        csv=base64.b64encode(tolerances.as_csv(table).encode()).decode(),
        data=script_data(results, backends, [*new, *known], holes),
        allowance=_Allowance(),
        anchor=anchor,
        boxes=boxes,
        coverage=coverage,
        scales=scales,
    )
