"""An output folder: we replace only our own report there, and whole or not at all."""

import contextlib
from collections.abc import Iterable, Mapping
from pathlib import Path

import msgspec

from conformance.core.errors import UsageError
from conformance.files.reading import read_text
from conformance.files.writing import check_folder, check_ours, starts_with
from reports.format.atomic import write_together
from reports.format.layers import LayerId
from reports.format.own_files import anchored
from reports.format.results import Evidence, Results
from reports.output import case_files, draft_file, encodable, report_files
from reports.text.saved import SavedReport

_MOST_RESULTS_BYTES = 1 << 32


class _Shown(msgspec.Struct):
    file: str
    case: msgspec.Raw


class _Finding(msgspec.Struct):
    smallest: _Shown
    worst: _Shown


class _Layer(msgspec.Struct):
    id: LayerId = ""


class _Configuration(msgspec.Struct):
    wrong_layers: list[_Layer] = []


class _Check(msgspec.Struct):
    configurations: list[_Configuration] = []


class _Stored(msgspec.Struct):
    """As much of a results file as tells that it is ours, and which case files came with it."""

    environment: msgspec.Raw
    cells: list[msgspec.Raw]
    findings: list[_Finding]
    others: list["_Stored"] = []
    check: _Check | None = None


def check_report_folder(folder: Path) -> None:
    check_folder(folder, "cases", "drafts", "layers")
    check_ours(folder / "index.html", starts_with(r"(?s).*<title>opconform: "))
    check_ours(
        folder / "tolerances.csv", starts_with(r"\W*op\W+backend\W+dtype\W+elements\W+median")
    )
    check_ours(folder / "results.json", lambda path: _stored(path) is not None)


def layer_file(folder: Path, id: str) -> Path:
    return folder / "layers" / f"{id}.npz"


def save(
    results: Results,
    out: str,
    named: Iterable[Evidence] = (),
    layers: Mapping[str, bytes] | None = None,
) -> SavedReport:
    """`named` are further cases, which the text of a failed test has pointed to. `layers` is the
    evidence of each wrong layer, by its id.
    """
    folder = Path(out)
    judged = results.checked_anything or (results.check and results.check.configurations)
    if not judged and _stored(folder / "results.json"):
        return SavedReport(
            out, why_not=f"Nothing was judged, so the earlier report in {out} is kept."
        )
    results = anchored(results, folder)
    files = {layer_file(folder, id): content for id, content in (layers or {}).items()}
    return replaced(results, out, files | case_files(named, folder) | report_files(results, folder))


def replaced(results: Results, out: str, files: Mapping[Path, bytes]) -> SavedReport:
    folder = Path(out)
    try:
        check_report_folder(folder)  # Again, since a run takes a while.
        earlier = _untouched_cases(folder) | _layer_files(folder, results)
        write_together(files)
    except (OSError, UsageError) as error:
        cause = (
            f"cannot write {error.filename}: {error.strerror}"
            if isinstance(error, OSError)
            else error
        )
        return SavedReport(
            out, why_not=f"NO REPORT: {cause}. Nothing in {out} was replaced.", failed=True
        )
    for path in earlier - files.keys():
        with contextlib.suppress(OSError):
            path.unlink()
    return SavedReport(out, draft_file(encodable(results), folder))


def _untouched_cases(folder: Path) -> set[Path]:
    """The case files of the report that is there, but for those that the user has changed."""
    stored, found = _stored(folder / "results.json"), set()
    for finding in (
        f for run in ([stored, *stored.others] if stored else []) for f in run.findings
    ):
        for shown in (finding.smallest, finding.worst):
            with contextlib.suppress(OSError, ValueError):
                path = folder / "cases" / Path(shown.file).name
                found |= {path} if path.read_bytes() == bytes(shown.case) + b"\n" else set()
    return found


def _layer_files(folder: Path, results: Results) -> set[Path]:
    """Those that an earlier report named, and these results do not."""
    stored = _stored(folder / "results.json")
    old, new = (
        {each.id for c in check.configurations for each in c.wrong_layers} if check else set()
        for check in (stored and stored.check, results.check)
    )
    return {layer_file(folder, id) for id in old - new if id}


def _stored(path: Path) -> _Stored | None:
    try:
        return msgspec.json.decode(read_text(path, _MOST_RESULTS_BYTES), type=_Stored)
    except (UsageError, msgspec.DecodeError, RecursionError):
        return None
