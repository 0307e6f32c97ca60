"""Gathers the results that test reports carry, and writes the report when the session ends."""

import datetime
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from conformance import cache, interrupts
from conformance.environment import environment
from conformance.errors import UsageError
from conformance.settings import Settings
from reports.merge import merged
from reports.output import write_cases, write_report
from reports.results import Results, Run

ATTRIBUTE = "opconform"  # On a test report, which carries it over pytest-xdist's channel.
SUITE_FILE = "test_conformance.py"


def check_writable(folder: Path) -> None:
    """Fails before the run rather than after it."""
    try:
        for place in (folder, folder / "cases"):
            existing = next(
                path
                for path in (place, *place.absolute().parents)
                if path.exists() or path.is_symlink()
            )
            tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise UsageError(f"cannot write to the output folder {folder}: {error.strerror}") from None
    for name in ("index.html", "results.json"):
        if (folder / name).is_dir():
            raise UsageError(f"cannot write {folder / name}: it is a folder")


def blank_results(settings: Settings) -> Results:
    run = Run(
        command=settings.command,
        seed=settings.seed,
        profile=settings.profile,
        shard=settings.shard,
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        strict_ledger=settings.strict_ledger,
        missing=settings.missing,
        notes=settings.notes,
    )
    return Results(environment=environment(), run=run)


class Recorder:
    """A pytest plugin for the controlling process."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.on_progress: Callable[[Results], None] = lambda part: None
        self.results: Results | None = None
        self._started = time.monotonic()
        self._begun = self._interrupted = False
        self._parts = [blank_results(settings)]
        self._done = 0

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._begun |= SUITE_FILE in nodeid

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._interrupted:  # What a process reports as it is stopped is no result.
            return
        if (payload := getattr(report, ATTRIBUTE, None)) is not None:
            part = msgspec.json.decode(payload, type=Results)
            delattr(report, ATTRIBUTE)  # pytest keeps every report until the end.
        elif report.failed and SUITE_FILE in report.nodeid:
            part = Results(problems=(f"{report.nodeid}: {report.longreprtext}",))
        else:
            return
        for finding in part.new:
            write_cases(finding, Path(self.settings.out))  # A failure has just named this file.
        self._parts.append(part)
        self._done += 1
        if len(self._parts) > 64:
            self._parts = [merged(self._parts)]
        self.on_progress(part)

    def pytest_keyboard_interrupt(self) -> None:
        self._interrupted = True
        interrupts.stop_children()

    def pytest_internalerror(self, excrepr: object) -> None:
        self._parts.append(Results(problems=(str(excrepr),)))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed and SUITE_FILE in report.nodeid:
            self._parts.append(Results(problems=(report.longreprtext,)))

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._done or self._begun:
            self.finish(stopped=bool(session.shouldstop or session.shouldfail))

    def finish(self, stopped: bool = False) -> Results:
        results = merged(self._parts)
        run = replace(results.run, seconds=round(time.monotonic() - self._started, 1))
        self.results = replace(results, run=run, partial=stopped or self._interrupted)
        with interrupts.ignored():
            write_report(self.results, Path(self.settings.out))
        if self.settings.use_cache:
            cache.trim()
        return self.results
