"""Writes a run's output folder."""

import json
from collections.abc import Sequence
from pathlib import Path

import msgspec
from markupsafe import Markup

from reports.files import write_atomically
from reports.results import Finding, Results


def write_report(
    results: Results, folder: Path, sections: Sequence[tuple[str, Markup]] = ()
) -> None:
    from reports.html import page  # Jinja2 is slow to import, and most commands write no page.

    write_atomically(folder / "results.json", msgspec.json.encode(results) + b"\n")
    for finding in results.findings:
        write_cases(finding, folder)
    write_atomically(folder / "index.html", page(results, str(folder), sections))


def write_cases(finding: Finding, folder: Path) -> None:
    for evidence in (finding.smallest, finding.worst):
        text = json.dumps(evidence.case, allow_nan=False) + "\n"
        write_atomically(folder / "cases" / Path(evidence.file).name, text)
