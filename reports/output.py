"""The files of an output folder."""

import hashlib
import itertools
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from markupsafe import Markup

from reports.compare import tolerances
from reports.format.results import Evidence, Results
from reports.text.draft import draft_ledger, draft_of_layers


def report_files(
    results: Results, folder: Path, sections: Sequence[tuple[str, Markup]] = ()
) -> dict[Path, bytes]:
    from reports.html import plots, report  # Jinja2 is slow to import.

    results = encodable(results)
    findings = [finding for run in (results, *results.others) for finding in run.findings]
    files = case_files((each for f in findings for each in (f.smallest, f.worst)), folder)
    if draft := draft_file(results, folder):
        files[draft] = _draft(results).encode()
    drafted = draft.relative_to(folder).as_posix() if draft else ""
    page, beside = plots.with_library(report.page(results, sections, drafted), bool(results.check))
    return files | {
        **{folder / name: content for name, content in beside.items()},
        folder / "tolerances.csv": tolerances.as_csv(tolerances.rows(results)).encode(),
        folder / "results.json": msgspec.json.encode(results) + b"\n",
        folder / "index.html": page.encode(errors="backslashreplace"),
    }


def case_files(shown: Iterable[Evidence], folder: Path) -> dict[Path, bytes]:
    return {
        folder / "cases" / Path(each.file).name: msgspec.json.encode(each.case) + b"\n"
        for each in shown
    }


def draft_file(results: Results, folder: Path) -> Path | None:
    """Named for its content, so that it is never another run's, nor one that the user has edited."""
    if not (content := _draft(results).encode()):
        return None
    digests = (hashlib.sha256(content + b" " * turn).hexdigest()[:8] for turn in itertools.count())
    paths = (folder / "drafts" / f"ledger-{digest}.toml" for digest in digests)
    return next(p for p in paths if not p.exists() or (p.is_file() and p.read_bytes() == content))


def _draft(results: Results) -> str:
    """A model is wrong whether or not a ledger knows why, unless one accepts that very layer."""
    if results.check:
        return draft_of_layers(results.check)
    return draft_ledger(results.new) if results.new else ""


def escaped(text: str) -> str:
    """As `encodable` results hold it."""
    return text.encode(errors="backslashreplace").decode()


def encodable(results: Results) -> Results:
    """Bytes that are not UTF-8, as in a file name or an exception's message, become escapes."""
    try:
        msgspec.json.encode(results)
    except UnicodeEncodeError:
        text = json.dumps(msgspec.to_builtins(results), ensure_ascii=False)
        text = re.sub("[\ud800-\udfff]", lambda half: "\\" + escaped(half[0]), text)
        return msgspec.convert(json.loads(text), Results, strict=False)
    return results
