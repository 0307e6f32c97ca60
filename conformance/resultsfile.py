"""Reading a stored results file."""

from pathlib import Path

from conformance.errors import UsageError, located
from conformance.reading import check_format, converted, lowered, read_json
from reports.results import Results


def read_results(path: Path) -> Results:
    """`path` may also be the output folder that holds the file."""
    path = path / "results.json" if path.is_dir() else path
    table = read_json(path)
    with located(path):
        check_format(table)
        table = lowered(table)
        for name in ("cells", "findings"):
            if name not in table:
                raise UsageError(f"not a results file: the field {name!r} is missing")
        return converted(table, Results, strict=False)
