"""`opconform report`: merges results files and renders them."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from conformance.core.errors import UsageError
from conformance.files.report_folder import check_report_folder, replaced
from conformance.files.results import read_results, results_path
from conformance.planning.options import DEFAULT_OUT, Options
from conformance.suite import interrupts
from reports.compare import combine
from reports.format import runs
from reports.format.own_files import anchored
from reports.format.results import Results
from reports.html.comparing import StackColumn, sections
from reports.output import report_files
from reports.text import terminal, wording
from reports.text.diff_text import described, one_line


def main(options: Options, files: Sequence[str], keep: str | None) -> int:
    out = Path(options.out or DEFAULT_OUT)
    paths = [results_path(Path(name)) for name in files]
    inputs = {path: runs.runs_in(anchored(read_results(path), out, path.parent)) for path in paths}
    every, superseded = combine.separate_runs([run for held in inputs.values() for run in held])
    if keep is not None:
        every = combine.thinned(every, _nights(keep))
    lead = combine.lead(every)
    columns = _columns(every, lead)
    for folder in (out, *((out / column.link).parent for column in columns if column.link)):
        check_report_folder(folder)
    for path, held in inputs.items():
        if _same_file(path, out / "results.json"):
            _check_nothing_is_lost(path, keep or any(run in superseded for run in held))
        for column in (column for column in columns if column.link):
            target = (out / column.link).with_name("results.json")
            _check_nothing_is_lost(path, _same_file(path, target) and held != [column.run])
    with interrupts.ignored():
        saved = replaced(lead, str(out), _files(every, lead, columns, out))
    print("".join(one_line(line) + "\n" for line in _overview(every, columns)), end="")
    print(terminal.verdict(lead, saved))
    return saved.status(combine.exit_status(lead))


def _nights(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
        raise UsageError(f"--keep takes a number of nights from 1 up, not {text!r}")
    return int(text)


def _columns(every: list[Results], lead: Results) -> list[StackColumn]:
    current = runs.current(every)
    return [
        StackColumn(name, run, "" if run is lead else f"stacks/{number}/index.html")
        for number, (name, run) in enumerate(
            zip(runs.stack_names(current), current, strict=True), 1
        )
    ]


def _same_file(path: Path, target: Path) -> bool:
    return target.exists() and path.samefile(target)


def _check_nothing_is_lost(path: Path, loses: object) -> None:
    if loses:
        raise UsageError(f"{path} would be overwritten with less than it holds; give another --out")


def _files(
    every: list[Results], lead: Results, columns: list[StackColumn], out: Path
) -> dict[Path, bytes]:
    files: dict[Path, bytes] = {}
    for column in (column for column in columns if column.link):
        folder = (out / column.link).parent
        own = anchored(column.run, folder, out)
        files |= report_files(own, folder, sections([column], [column.run]))
    others = tuple(run for run in every if run is not lead)
    whole = anchored(
        replace(lead, others=others), out, out
    )  # A merged run has all its shards' files.
    return files | report_files(whole, out, sections(columns, every))


def _overview(every: list[Results], columns: list[StackColumn]) -> list[str]:
    """What the leading run's verdict cannot say: the other runs, and the shards that are missing."""
    lines = []
    if len(columns) > 1:
        lines += [f"{c.name}: {wording.headline(c.run)} ({described(c.run)})" for c in columns]
    if earlier := len(every) - len(columns):
        why = "" if runs.have_only_graphs(every) else ", for the error over time"
        lines.append(f"{wording.counted(earlier, 'earlier run')} kept apart{why}.")
    for name, run in zip(runs.stack_names(every), every, strict=True):
        if run.partial and run.cells:
            lines.append(f"PARTIAL: {runs.lack(run)} ({name}, seed {run.run.seed}).")
    lines += [f"In full, {c.name}:" for c in columns if not c.link and len(columns) > 1]
    return lines
