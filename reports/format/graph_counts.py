"""What became of a run's generated graphs on each backend."""

from collections.abc import Sequence
from dataclasses import dataclass

from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Cell, Results, Status, overall
from reports.format.runs import in_order


@dataclass(frozen=True)
class GraphCounts:
    """Each graph is `judged`, `excused`, `unjudged` or `unsupported`. Some of the first are `wrong`.

    `changed` is None unless the backend is a pass. It `is_incomplete` if it wrote nodes that cannot
    be judged.
    """

    backend: str
    status: Status
    judged: int
    wrong: int
    excused: int
    unjudged: int
    unsupported: int
    changed: int | None
    is_incomplete: bool

    @property
    def is_idle(self) -> bool:
        """Whether it is a pass that handed back each graph as it was."""
        return self.changed == 0 and self.status == "pass"


def graph_counts(results: Results) -> list[GraphCounts]:
    cells = grouped((cell.backend, cell) for cell in results.cells if cell.op == GRAPH_OP)
    return [counts_in(results, cells[name]) for name in in_order(results, cells)]


def op_cells(results: Results) -> list[Cell]:
    return [cell for cell in results.cells if cell.op != GRAPH_OP]


def counts_in(results: Results, cells: Sequence[Cell]) -> GraphCounts:
    """Of some of one backend's cells."""
    is_pass = cells[0].backend in results.run.passes
    status = overall(cell.status for cell in cells)
    is_incomplete = any(cell.unjudged for cell in cells)
    return GraphCounts(
        cells[0].backend,
        "unchecked" if is_incomplete and status in ("pass", "known") else status,
        judged=sum(cell.cases for cell in cells),
        wrong=sum(cell.failed for cell in cells),
        excused=sum(cell.excused for cell in cells),
        unjudged=sum(cell.weak for cell in cells),
        unsupported=sum(max(cell.programs - cell.tried, 0) for cell in cells),
        changed=sum(cell.rewritten for cell in cells) if is_pass else None,
        is_incomplete=is_incomplete,
    )
