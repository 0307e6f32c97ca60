"""`opconform repro`: a standalone script and a draft bug report, confirmed by running the script."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from conformance.files.writing import check_ours, starts_with, writing
from conformance.planning.options import DEFAULT_OUT, Options
from conformance.planning.settings import BUILT_IN, Registries, Settings
from conformance.repro import graphs, layer, report, script
from conformance.repro.confirm import Confirmation, confirm
from conformance.repro.diagnosis import diagnose
from conformance.repro.request import request_for
from conformance.repro.text import one_line
from reports.format.atomic import write_together
from reports.text.wording import printable

_SECONDS_TO_BUILD = 600


def main(
    options: Options,
    finding: str,
    results: str | None,
    out: str | None,
    known: Registries = BUILT_IN,
) -> int:
    asked = (finding, results, options, known)
    if re.fullmatch(r"layer-[0-9a-f]{8}", finding):
        return _of_layer(layer.WrongLayer.find(*asked), out)
    request = request_for(*asked)
    settings, folder = request.settings, _folder(out, request.name)
    with settings.pool(settings.ledger(), as_users_do=True) as pool:
        diagnosis = diagnose(request, pool)
    for files in graphs.scripts(diagnosis) if diagnosis.trial else [script.files(diagnosis)]:
        confirmation = _confirmed(folder, files, settings)
        if confirmation.state == ("confirmed" if diagnosis.divergence else "absent"):
            break
    _write(folder, {"report.md": report.draft(diagnosis, files, confirmation).encode()})
    confirmed, outcome = report.outcome(diagnosis, confirmation)
    lines = [one_line(report.title(diagnosis))]
    lines += [f"At fault: {one_line(diagnosis.component)}."] if diagnosis.component else []
    _tell(lines, confirmation, f"Wrote {', '.join(files)} and report.md to {folder}", outcome)
    return 0 if confirmed else 1


def _of_layer(wrong: layer.WrongLayer, out: str | None) -> int:
    folder, files = _folder(out, wrong.layer.id), wrong.files()
    confirmation = _confirmed(folder, files, wrong.settings)
    _write(folder, {"report.md": wrong.draft(files, confirmation).encode()})
    wrote = f"Wrote {', '.join(files)} and report.md to {folder}"
    _tell([one_line(wrong.title)], confirmation, wrote, layer.outcome(confirmation))
    return int(confirmation.state != "confirmed")


def _folder(out: str | None, name: str) -> Path:
    _check_is_ours(folder := Path(out or Path(DEFAULT_OUT, "repro", _folder_name(name))))
    return folder


def _confirmed(folder: Path, files: Mapping[str, bytes], settings: Settings) -> Confirmation:
    _write(folder, files)
    return confirm(folder / script.SCRIPT, _SECONDS_TO_BUILD + settings.case_timeout)


def _tell(heading: list[str], confirmation: Confirmation, wrote: str, outcome: str) -> None:
    shown = confirmation.output + (confirmation.errors if confirmation.state == "broke" else "")
    lines = [*heading, "", *(f"  {line}" for line in shown.splitlines()), "", wrote]
    print(printable("\n".join([*lines, one_line(outcome)])))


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
