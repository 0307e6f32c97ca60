"""`opconform repro`: a standalone script and a draft bug report, confirmed by running the script."""

import argparse
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from conformance.files.writing import check_ours, starts_with, writing
from conformance.planning import options
from conformance.repro import report, script
from conformance.repro.confirm import confirm
from conformance.repro.diagnosis import diagnose
from conformance.repro.request import request_for
from conformance.repro.text import one_line
from reports.format.atomic import write_together
from reports.text.wording import printable

_SECONDS_TO_BUILD = 600


def main(namespace: argparse.Namespace) -> int:
    request = request_for(
        namespace.finding, namespace.results, options.given(namespace), **namespace.registries
    )
    settings = request.settings
    folder = Path(namespace.out or Path(options.DEFAULT_OUT, "repro", _folder_name(request.name)))
    _check_is_ours(folder)
    with settings.pool(settings.ledger(), optimise=True) as pool:
        diagnosis = diagnose(request, pool)
    files = script.files(diagnosis)
    _write(folder, files)
    confirmation = confirm(folder / script.SCRIPT, _SECONDS_TO_BUILD + settings.case_timeout)
    _write(folder, {"report.md": report.draft(diagnosis, files, confirmation).encode()})
    confirmed, outcome = report.outcome(diagnosis, confirmation)
    shown = confirmation.output + (confirmation.errors if confirmation.state == "broke" else "")
    lines = [one_line(report.title(diagnosis))]
    lines += [f"At fault: {one_line(diagnosis.component)}."] if diagnosis.component else []
    lines += ["", *(f"  {line}" for line in shown.splitlines()), ""]
    lines += [f"Wrote {', '.join(files)} and report.md to {folder}", one_line(outcome)]
    print(printable("\n".join(lines)))
    return 0 if confirmed else 1


def _folder_name(name: str) -> str:
    """One plain name. An id that has to be changed gains a digest, so that two stay apart."""
    plain = re.sub(r"^[.-]|[^\w.-]", "_", name, flags=re.ASCII)[:160]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return name if name and plain == name else f"{plain}-{digest}"


def _check_is_ours(folder: Path) -> None:
    """A folder with our script in it is ours. In any other, each name must be free."""
    check_ours(folder / script.SCRIPT, starts_with(script.OPENING))
    for name in (script.MODEL, script.DATA):
        check_ours(folder / name, lambda _: (folder / script.SCRIPT).exists())
    check_ours(folder / "report.md", starts_with(r"(?s)# .*\n(NOT )?CONFIRMED: the script"))


def _write(folder: Path, files: Mapping[str, bytes]) -> None:
    with writing(folder):
        write_together({folder / name: content for name, content in files.items()})
