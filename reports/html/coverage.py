"""What a run covered and what it could not, arranged by op for the page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reports.format.graph_counts import op_cells
from reports.format.grouping import grouped
from reports.format.results import Cell, Gap, Results, Status, overall
from reports.format.runs import backend_order

_DTYPES = ("float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8")


@dataclass(frozen=True)
class Square:
    """The cells of one op and backend."""

    status: Status
    cases: int


@dataclass(frozen=True)
class GapCells:
    """The cells of one op that could not run for one reason."""

    key: str
    gap: Gap
    cells: Sequence[Cell]


def backends(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=backend_order)


def dtypes(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: ((*_DTYPES, name).index(name), name))


def matrix(results: Results) -> dict[str, dict[str, Square]]:
    groups = grouped(((cell.op, cell.backend), cell) for cell in op_cells(results))
    found: dict[str, dict[str, Square]] = {}
    for (op, backend), cells in sorted(groups.items()):
        status = overall({cell.status for cell in cells})
        found.setdefault(op, {})[backend] = Square(status, sum(cell.cases for cell in cells))
    return found


def families(results: Results) -> dict[str, list[str]]:
    """The ops of each. Results of an earlier release name none."""
    ops = sorted({cell.op for cell in op_cells(results)})
    found = grouped((results.run.families.get(op, "others"), op) for op in ops)
    return dict(sorted(found.items()))


def holes(results: Results) -> dict[str, list[GapCells]]:
    groups = grouped(
        ((cell.op, cell.backend, gap.id or gap.message), (gap, cell))
        for cell in results.cells
        for gap in cell.gaps
    )
    return grouped(
        (op, GapCells(f"gap-{number}", pairs[0][0], [cell for _, cell in pairs]))
        for number, ((op, _, _), pairs) in enumerate(sorted(groups.items()))
    )


def shortfalls(results: Results) -> Counter[str]:
    """Cells by status, cells that only partly ran, and cases that could reject little or were declined."""
    counts = Counter[str](cell.status for cell in results.cells)
    counts["partly"] = sum(bool(c.gaps) and c.status != "unsupported" for c in results.cells)
    counts["weak"] = sum(cell.weak for cell in op_cells(results))
    counts["declined"] = sum(cell.declined for cell in op_cells(results))
    return counts
