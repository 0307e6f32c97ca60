"""`opconform diff`: what changed between two results files."""

import argparse
import sys
from pathlib import Path

from conformance.core.errors import known_name
from conformance.files.results import read_results
from conformance.files.writing import check_ours, starts_with, writing
from reports.compare.diff import Diff, diff
from reports.format.atomic import write_together
from reports.text import diff_text

_FILES = {"diff.md": "markdown", "diff.html": "html"}
_STARTS = {
    "markdown": r"## (OK: no regression|REGRESSION: |NOTHING IN COMMON)",
    "html": r"(?s).*<title>opconform diff: ",
}


def main(namespace: argparse.Namespace) -> int:
    form = known_name("format", namespace.format, ("text", *_FILES.values()), {"md": "markdown"})
    found = diff(read_results(Path(namespace.old)), read_results(Path(namespace.new)))
    files = {Path(namespace.out, name): kind for name, kind in _FILES.items() if namespace.out}
    for path, kind in files.items():
        check_ours(path, starts_with(_STARTS[kind]))
    if form != "text" and hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")  # A document, whatever the terminal takes.
    try:
        with writing(namespace.out):
            write_together({path: _rendered(found, kind) for path, kind in files.items()})
    finally:
        print(_rendered(found, form), end="")
    return found.exit_status


def _rendered(found: Diff, form: str) -> str:
    if form == "html":
        from reports.html.comparing import diff_page  # Jinja2 is slow to import.

        return diff_page(found)
    return diff_text.markdown(found) if form == "markdown" else diff_text.terminal(found)
