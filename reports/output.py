"""Writes a run's output folder."""

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec
from markupsafe import Markup

from reports.compare import tolerances
from reports.format.atomic import write_atomically
from reports.format.results import Finding, Results
from reports.text.causes import new_causes


def write_report(
    results: Results, folder: Path, sections: Sequence[tuple[str, Markup]] = ()
) -> None:
    from reports.html.report import (
        page,  # Jinja2 is slow to import, and most commands write no page.
    )

    try:
        stored = msgspec.json.encode(results)
    except UnicodeEncodeError:  # Half a surrogate pair, as from a file name that is not UTF-8.
        text = json.dumps(msgspec.to_builtins(results), ensure_ascii=False)
        results = msgspec.convert(json.loads(text.encode(errors="replace")), Results, strict=False)
        stored = msgspec.json.encode(results)
    write_atomically(folder / "results.json", stored + b"\n")
    write_atomically(folder / "tolerances.csv", tolerances.as_csv(tolerances.rows(results)))
    for finding in results.findings:
        write_cases(finding, folder)
    for cause in new_causes(results):
        if not (folder / cause.draft_file).exists():  # The user may have edited it in place.
            write_atomically(folder / cause.draft_file, cause.draft + "\n")
    html = page(results, str(folder), sections)
    write_atomically(folder / "index.html", html.encode(errors="replace"))


def write_cases(finding: Finding, folder: Path) -> None:
    cases = {Path(item.file).name: item.case for item in (finding.smallest, finding.worst)}
    for name, case in cases.items():
        write_atomically(folder / "cases" / name, msgspec.json.encode(case) + b"\n")
