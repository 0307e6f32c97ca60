"""`opconform run`: a thin front on the pytest suite."""

import argparse
import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import pytest

from conformance import suite
from conformance.core.errors import UsageError
from conformance.files.writing import check_junit_file
from conformance.planning import options
from conformance.planning.items import Item
from conformance.planning.settings import settings_from
from conformance.suite.plugin import checked_items
from conformance.suite.recorder import SUITE_FILE, Recorder
from conformance.workers import reserve
from reports.format.results import Results
from reports.text import terminal

_SECONDS_WORTH_A_PROCESS = 10


@reserve.keeping()
def main(namespace: argparse.Namespace) -> int:
    if namespace.junitxml is not None:
        check_junit_file(namespace.junitxml)
    settings = settings_from(options.given(namespace), **namespace.registries)
    items = checked_items(settings)
    if not items:
        raise UsageError("this shard checks nothing: there are more shards than jobs")
    workers = _workers(namespace.workers, items)
    if workers > 1:  # The jobs run in other processes, which start workers of their own.
        reserve.clear()
    recorder = Recorder(settings)
    recorder.on_progress = progress = _Progress(len(items))
    folder = Path(suite.__file__).parent
    arguments = [str(folder / SUITE_FILE), "-c", str(folder / "pytest.ini"), f"--rootdir={folder}"]
    arguments += ["--noconftest", "--assert=plain", "--import-mode=importlib"]
    for plugin in ("conformance.suite.plugin", "no:cacheprovider", "no:unraisableexception"):
        arguments += ["-p", plugin]
    arguments += (
        ["-p", "xdist.plugin", "-n", str(workers), "--maxschedchunk=1"] if workers > 1 else []
    )
    if namespace.junitxml:
        arguments += [f"--junitxml={namespace.junitxml}", "-o", "junit_suite_name=opconform"]
    status: object = None
    try:
        with _apart_from_the_user():
            status = pytest.main(arguments, plugins=[recorder])
    except KeyboardInterrupt:  # pytest only handles one that comes during its session.
        recorder.pytest_keyboard_interrupt()
    progress.end()
    if recorder.refusal:
        raise UsageError(recorder.refusal)
    results = recorder.results or recorder.finish()
    print(terminal.verdict(results, settings.out))
    if results.partial:
        return 130
    if progress.done < len(items) and not results.problems:
        raise RuntimeError(f"pytest ran {progress.done} of {len(items)} jobs and gave {status!r}")
    return results.exit_status


def _workers(text: str, items: list[Item]) -> int:
    if text.lower() in ("auto", "logical"):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, 8, int(sum(item.cost for item in items) / _SECONDS_WORTH_A_PROCESS))
    if not (text.isascii() and text.isdigit() and len(text) < 4):
        raise UsageError(f"-n takes a number of processes or auto, not {text!r}")
    return min(int(text), len(items))


@contextlib.contextmanager
def _apart_from_the_user() -> Iterator[None]:
    """Keeps out the user's pytest plugins and options, and pytest's own output."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    kept |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONSAFEPATH": "1"}
    with (
        mock.patch.dict(os.environ, kept, clear=True),
        open(os.devnull, "w") as nowhere,
        contextlib.redirect_stdout(nowhere),
    ):
        yield


class _Progress:
    """One line that rewrites itself on a terminal; in a log, a line for each tenth."""

    def __init__(self, total: int) -> None:
        # Its own descriptor, since pytest captures the standard ones while a test runs.
        self._stream = os.fdopen(os.dup(sys.stderr.fileno()), "w")
        self._total, self._started = total, time.monotonic()
        self._cases, self._new = 0, set[str]()
        self.done = 0
        self._show()

    def __call__(self, part: Results) -> None:
        self.done += 1
        self._cases += sum(cell.cases + cell.excused for cell in part.cells)
        self._new |= {finding.id for finding in part.new}
        tenth = 10 * self.done // self._total > 10 * (self.done - 1) // self._total
        if tenth or self._stream.isatty():
            self._show()

    def end(self) -> None:
        with contextlib.suppress(OSError), self._stream:
            self._stream.write("\r\x1b[K" if self._stream.isatty() else "")

    def _show(self) -> None:
        line = (
            f"[{self.done}/{self._total}] {self._cases:,} cases, {len(self._new)} new findings, "
            f"{time.monotonic() - self._started:.0f} s"
        )
        with contextlib.suppress(OSError):
            print(
                *(["\r\x1b[K", line] if self._stream.isatty() else [line, "\n"]),
                sep="",
                end="",
                file=self._stream,
                flush=True,
            )
