"""What a run covered and what it could not, arranged by op for the page."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reports.format.graph_counts import op_cells
from reports.format.grouping import grouped
from reports.format.results import Cell, Gap, Results, Status, overall
from reports.format.runs import backend_order, is_module

_DTYPES = ("float32", "float64", "float16", "bfloat16", "int64", "int32", "int16", "int8")
_RUNTIMES = {"ort": "onnxruntime", "tvm": "TVM", "openvino": "OpenVINO"}
_SOURCES = {
    "dynamo": "the ONNX model from torch.onnx.export with the dynamo exporter, its default",
    "torchscript": "the ONNX model from torch.onnx.export with the older TorchScript exporter",
    "graph": "an ONNX graph built directly, with no exporter",
    "export": "the program from torch.export",
    "te": "a kernel in tensor expressions, from TOPI where that has the op",
}
_WHOLE_NAMES = {"torch": "PyTorch runs the op eagerly", "inductor": "torch.compile runs the op"}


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


def meaning(results: Results, backend: str) -> str:
    """What a backend's name stands for."""
    runtime, _, source = backend.rpartition("-")
    if is_module(results, backend):
        takes_onnx = runtime and source in ("dynamo", "torchscript", "graph")
        return f"your module runs {_SOURCES[source]}" if takes_onnx else "your module runs the op"
    if source in _SOURCES:
        return f"{_RUNTIMES.get(runtime, runtime)} runs {_SOURCES[source]}"
    return _WHOLE_NAMES.get(backend, "it runs the op")


def backend_families(names: Iterable[str]) -> dict[str, list[str]]:
    """Those that share a runtime, under the value that the filter has for them."""
    parts = ((name.rpartition("-"), name) for name in names)
    found = grouped((f"{runtime}-*", name) for (runtime, _, end), name in parts if end in _SOURCES)
    return {family: members for family, members in found.items() if members[1:]}


def op_families(results: Results) -> dict[str, list[str]]:
    return {f"{family}/*": ops for family, ops in families(results).items() if ops[1:]}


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
