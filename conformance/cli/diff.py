"""`opconform diff`: what changed between two results files."""

import os
import sys
from pathlib import Path

from conformance.core.errors import known_name
from conformance.files.results import read_results, results_path
from conformance.files.writing import check_ours, starts_with, writing
from reports.compare.diff import Diff, diff
from reports.format.atomic import write_together
from reports.format.own_files import anchored
from reports.format.results import Results
from reports.output import case_files
from reports.text import diff_text

_FILES = {"diff.md": "markdown", "diff.html": "html"}
_CASES = "diff-cases"
_STARTS = {
    "markdown": r"## (OK: no regression|REGRESSION: |NOT ALL COMPARED|NOTHING IN COMMON)",
    "html": r"(?s).*<title>opconform diff: ",
}


def main(old: str, new: str, format: str, out: str | None) -> int:
    form = known_name("format", format, ("text", *_FILES.values()), {"md": "markdown"})
    before, after = _read(old, out), _read(new, out)
    found = diff(before, after)
    files = {Path(out, name): kind for name, kind in _FILES.items() if out}
    for path, kind in files.items():
        check_ours(path, starts_with(_STARTS[kind]))
    if form != "text" and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # A document, whatever the terminal takes.

    def rendered(kind: str) -> str:
        if kind == "html":
            return _page(found, (old, before), (new, after), out)
        return diff_text.markdown(found) if kind == "markdown" else diff_text.terminal(found)

    try:
        with writing(out):
            texts = {path: rendered(kind) for path, kind in files.items()}
            write_together(texts | (_inputs(found, Path(out, _CASES)) if out else {}))
    finally:
        print(rendered(form), end="")
    return found.exit_status


def _read(name: str, out: str | None) -> Results:
    return anchored(read_results(Path(name)), Path(out or "."), results_path(Path(name)).parent)


def _page(found: Diff, old: tuple[str, Results], new: tuple[str, Results], out: str | None) -> str:
    from reports.html.diff_page import ComparedFile, diff_page  # Jinja2 is slow to import.

    def beside(name: str, file: str) -> Path:
        return results_path(Path(name)).with_name(file)

    def source(name: str, results: Results) -> ComparedFile:
        report = beside(name, "index.html")
        is_its_own = report.is_file() and results_path(Path(name)).name == "results.json"
        return ComparedFile(
            name, results, os.path.relpath(report, out or ".") if is_its_own else ""
        )

    cases = _CASES if out else os.path.relpath(beside(new[0], "cases"))
    return diff_page(found, source(*old), source(*new), cases)


def _inputs(found: Diff, folder: Path) -> dict[Path, bytes]:
    """They go with the page, since a results file may come without its cases. A name holds a digest
    of the input, so a file that is there already is left as it is.
    """
    findings = (each.failing(change) for each in found.comparisons for change in each.changes)
    files = case_files((f.smallest for f in findings if f), folder.parent)
    return {folder / p.name: case for p, case in files.items() if not (folder / p.name).exists()}
