"""Reading a stored results file. Whatever passes here can be merged, compared and rendered."""

import contextlib
import datetime
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect
from msgspec.structs import replace

from conformance.core.dtypes import dtype_name
from conformance.core.errors import UsageError, folded, located
from conformance.files.reading import check_format, converted, lowered, read_json
from reports.format import runs
from reports.format.blame import Blame
from reports.format.results import Finding, Results

_YEARS = range(1970, 3000)


class _Case(msgspec.Struct):
    op: str
    dtype: str
    inputs: dict[str, Any]
    attrs: dict[str, Any] = {}


def results_path(path: Path) -> Path:
    """`path` may also be the output folder that holds the file."""
    with contextlib.suppress(OSError):  # Reading it names the reason.
        return path / "results.json" if path.is_dir() else path
    return path


def read_results(path: Path) -> Results:
    path = results_path(path)
    table = read_json(path)
    with located(path):
        check_format(table)
        for name in ("cells", "findings"):
            if name not in lowered(table):
                raise UsageError(f"not a results file: the field {name!r} is missing")
        results = converted(_tidied(table, inspect.type_info(Results)), Results, strict=False)
        for field, complaint in _complaints(results):
            raise UsageError(f"{field}: {complaint}")
    return _with_blame_records(results)


def _with_blame_records(results: Results) -> Results:
    """The first release stored blame only as its sentence, which stays as it is."""

    def migrated(finding: Finding) -> Finding:
        if finding.at_fault or not finding.blame or finding.blame.startswith("undetermined"):
            return finding
        return replace(finding, at_fault=Blame(finding.blame.partition(", since ")[0]))

    findings, others = map(migrated, results.findings), map(_with_blame_records, results.others)
    return replace(results, findings=tuple(findings), others=tuple(others))


def _tidied(value: Any, kind: inspect.Type) -> Any:
    """With the names of fields, statuses, ops, backends and dtypes as we spell them."""
    if isinstance(kind, inspect.UnionType):
        return _tidied(value, kind.types[0])
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        table = lowered(value)
        if isinstance(table.get("op"), str):
            table["op"] = folded(table["op"])
        if isinstance(table.get("backend"), str) and runs.was_released(table["backend"].lower()):
            table["backend"] = table["backend"].lower()
        if isinstance(table.get("dtype"), str):
            with contextlib.suppress(UsageError):
                table["dtype"] = dtype_name(table["dtype"])
        return {f.name: _tidied(table[f.name], f.type) for f in kind.fields if f.name in table}
    if isinstance(kind, inspect.VarTupleType) and isinstance(value, list):
        return [_tidied(item, kind.item_type) for item in value]
    if isinstance(kind, inspect.LiteralType) and isinstance(value, str):
        return value.strip().lower()
    return value


def _complaints(results: Results) -> Iterator[tuple[str, str]]:
    """What no constraint on a single field can say: each such field, and why it makes no sense."""
    try:
        year = runs.started(results).year
    except ValueError:
        year = datetime.MINYEAR
    if year not in _YEARS:
        yield "run.started", "takes a time such as 2025-01-31T03:00:00+00:00"
    shards = runs.shards(results)
    if max((*shards.held, *shards.stopped)) > shards.count:
        yield "run.shards" if results.run.shards else "run.shard", "shards count from 1 to N"
    first: dict[runs.CellKey, int] = {}
    for index, cell in enumerate(results.cells):
        if first.setdefault(runs.place(cell), index) != index:
            yield f"cells[{index}]", "an earlier cell has the same op, backend, dtype and opset"
    for index, finding in enumerate(results.findings):
        for name in ("smallest", "worst"):
            with located(f"findings[{index}].{name}.case"):
                converted(getattr(finding, name).case, _Case)
    for index, other in enumerate(results.others):
        yield from ((f"others[{index}].{field}", why) for field, why in _complaints(other))
