"""Reading a stored results file. Whatever passes here can be merged, compared and rendered."""

import contextlib
import datetime
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from conformance.dtypes import dtype_name
from conformance.errors import UsageError, folded, located
from conformance.reading import check_format, converted, lowered, read_json
from reports import runs
from reports.results import Evidence, Results

_CASE_FILE = re.compile(r"cases/\w[\w.+-]{0,180}\.json", re.ASCII)
_MOST_SHARDS = 9999
_ULP_KEYS = range(-400, 401)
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
        _check_values(msgspec.to_builtins(results), "")
        for field, complaint in _complaints(results):
            raise UsageError(f"{field}: {complaint}")
    return results


def _tidied(value: Any, kind: inspect.Type) -> Any:
    """With the names of fields, statuses, ops, backends and dtypes as we spell them."""
    if isinstance(kind, inspect.UnionType):
        return _tidied(value, kind.types[0])
    if isinstance(kind, inspect.StructType) and isinstance(value, dict):
        table = lowered(value)
        if isinstance(table.get("op"), str):
            table["op"] = folded(table["op"])
        if isinstance(table.get("backend"), str) and runs.is_built_in(table["backend"].lower()):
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


def _check_values(value: Any, field: str) -> None:
    """Refuses what strict JSON could not hold when it is written again."""
    if isinstance(value, dict):
        for name, item in value.items():
            _check_values(name, field)
            _check_values(item, f"{field}.{name}" if field else name)
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            _check_values(item, f"{field}[{index}]")
    elif isinstance(value, float) and not math.isfinite(value):
        raise UsageError(f"{field}: must be a finite number, not {value}")
    elif isinstance(value, int) and abs(value) >= 2**64:
        raise UsageError(f"{field}: the number is too large")


def _complaints(results: Results) -> Iterator[tuple[str, str]]:
    """Each field whose value has the right type but makes no sense, and why."""
    if results.format != 1:
        yield "format", "must be 1"
    yield from _about_the_run(results)
    seen = set()
    for index, cell in enumerate(results.cells):
        for name in ("cases", "excused", "failed", "weak", "programs"):
            if getattr(cell, name) < 0:
                yield f"cells[{index}].{name}", "a count cannot be negative"
        if runs.place(cell) in seen:
            yield f"cells[{index}]", "an earlier cell has the same op, backend, dtype and opset"
        seen.add(runs.place(cell))
    for index, finding in enumerate(results.findings):
        if finding.count < 0:
            yield f"findings[{index}].count", "a count cannot be negative"
        for name in ("smallest", "worst"):
            yield from _about_evidence(getattr(finding, name), f"findings[{index}].{name}")
    for index, errors in enumerate(results.errors):
        if any(key not in _ULP_KEYS or count < 0 for key, count in errors.ulps.items()):
            yield f"errors[{index}].ulps", "takes keys from -400 to 400, and counts from 0 up"
        for name in ("worst_ulp", "worst_share"):
            if getattr(errors, name) < 0:
                yield f"errors[{index}].{name}", "an error cannot be negative"
    for index, other in enumerate(results.others):
        yield from ((f"others[{index}].{field}", why) for field, why in _complaints(other))


def _about_the_run(results: Results) -> Iterator[tuple[str, str]]:
    try:
        year = runs.started(results).year
    except ValueError:
        year = datetime.MINYEAR
    if year not in _YEARS:
        yield "run.started", "takes a time such as 2025-01-31T03:00:00+00:00"
    shards = runs.shards(results)
    numbers = (*shards.held, *shards.stopped)
    if not (shards.held and all(1 <= n <= shards.count <= _MOST_SHARDS for n in numbers)):
        field = "run.shards" if results.run.shards else "run.shard"
        yield field, f"shards count from 1 to N, and N is at most {_MOST_SHARDS}"


def _about_evidence(evidence: Evidence, field: str) -> Iterator[tuple[str, str]]:
    # This name is written to, and must not lead out of the output folder.
    if not _CASE_FILE.fullmatch(evidence.file):
        yield f"{field}.file", f"must be like cases/NAME.json, not {evidence.file[:80]!r}"
    with located(f"{field}.case"):
        converted(evidence.case, _Case)
