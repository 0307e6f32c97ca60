"""`opconform run`: a thin front on the pytest suite."""

import contextlib
import os
import sys
from pathlib import Path

import pytest

from conformance import suite
from conformance.cli.progress import Progress, heartbeat
from conformance.core.errors import UsageError
from conformance.files.writing import check_junit_file
from conformance.planning.items import Item
from conformance.planning.options import Options
from conformance.planning.replays import replayed
from conformance.planning.settings import BUILT_IN, Registries, settings_from
from conformance.suite.plugin import checked_items
from conformance.suite.recorder import SUITE_FILE, Recorder
from conformance.workers import reserve
from reports.text import terminal

_SECONDS_WORTH_A_PROCESS = 10


@reserve.keeping()
def main(
    options: Options, processes: str, junitxml: str | None, known: Registries = BUILT_IN
) -> int:
    if junitxml is not None:
        check_junit_file(junitxml)
    settings = settings_from(options, known)
    items = checked_items(settings)
    if not items:
        raise UsageError("this shard checks nothing: there are more shards than jobs")
    workers = _workers(processes, items)
    if not "".join([*sys.path, junitxml or ""]).isprintable():
        workers = 1  # pytest-xdist sends these to its processes, and can only send UTF-8.
    if workers > 1:  # The jobs run in other processes, which start workers of their own.
        reserve.clear()
    recorder = Recorder(settings, failures_are_read=bool(junitxml))
    progress = Progress(items, workers)
    recorder.on_start, recorder.on_done = progress.start, progress.finish
    recorder.follow_up = lambda found: progress.following(replayed(found, settings, workers))
    folder = Path(suite.__file__).parent
    arguments = [str(folder / SUITE_FILE), "-c", str(folder / "pytest.ini"), f"--rootdir={folder}"]
    arguments += ["--noconftest", "--assert=plain", "--import-mode=importlib"]
    for plugin in ("conformance.suite.plugin", "no:cacheprovider", "no:unraisableexception"):
        arguments += ["-p", plugin]
    arguments += (
        ["-p", "xdist.plugin", "-n", str(workers), "--maxschedchunk=1"] if workers > 1 else []
    )
    if junitxml:
        arguments += [f"--junitxml={junitxml}", "-o", "junit_suite_name=opconform"]
    _shut_out_the_users_pytest()
    status: object = None
    lost_junit = False
    try:
        with (
            heartbeat(progress.line),
            open(os.devnull, "w", errors="replace") as nowhere,
            contextlib.redirect_stdout(nowhere),  # pytest's own output.
        ):
            status = pytest.main(arguments, plugins=[recorder])
    except KeyboardInterrupt:  # pytest only handles one that comes during its session.
        recorder.pytest_keyboard_interrupt()
    except OSError as error:  # pytest writes that file as its session ends.
        if not junitxml or progress.done < len(items):
            raise
        lost_junit = True
        print(f"opconform: cannot write {junitxml}: {error.strerror}", file=sys.stderr)
    if recorder.refusal:
        raise UsageError(recorder.refusal)
    results = recorder.results or recorder.finish()
    print(terminal.verdict(results, recorder.saved))
    if results.partial:
        return 130
    if progress.done < len(items) and not results.problems:
        raise RuntimeError(f"pytest ran {progress.done} of {len(items)} jobs and gave {status!r}")
    return recorder.saved.status(results.exit_status) or 2 * lost_junit


def _workers(text: str, items: list[Item]) -> int:
    if text.lower() in ("auto", "logical"):
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(cores or 1, 8, int(sum(item.cost for item in items) / _SECONDS_WORTH_A_PROCESS))
    if not (text.isascii() and text.isdigit() and len(text) < 4):
        raise UsageError(f"-n takes a number of processes or auto, not {text!r}")
    return min(int(text), len(items))


def _shut_out_the_users_pytest() -> None:
    """Their plugins and options. This is for good, since a run has its process to itself."""
    for name in [name for name in os.environ if name.startswith("PYTEST_")]:
        del os.environ[name]
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONSAFEPATH="1")
    del sys.argv[1:]  # pytest-xdist sends it to its processes, and it may not be UTF-8.
