"""Gathers the results that test reports carry, and writes the report when the session ends."""

import datetime
import hashlib
import os
import time
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
import pytest
from msgspec.structs import replace

from conformance.backends import cache
from conformance.backends.environment import environment
from conformance.core.errors import UsageError
from conformance.files.report_folder import save
from conformance.planning.scopes import in_scope, other_names
from conformance.planning.settings import Settings
from conformance.suite import interrupts
from conformance.suite.remote import checked_worker
from reports.format.merge import merged
from reports.format.results import Finding, Results, Run
from reports.format.setup import ON_CPU
from reports.output import encodable
from reports.text.saved import SavedReport
from reports.text.wording import printable, replay_command

ATTRIBUTE = "opconform"  # On a test report, which carries it over pytest-xdist's channel.
REFUSAL = "opconform-refusal"  # A property of a test that found that the run cannot go on.
SUITE_FILE = "test_conformance.py"
_PARTS_AT_ONCE = 64


def blank_results(settings: Settings) -> Results:
    backends = settings.every_backend
    names = [backend.name for backend in backends]
    chosen = settings.graphs or settings.ops
    selection = (chosen, names, settings.dtypes, settings.opsets, settings.use_ledger)
    run = Run(
        command=settings.command,
        seed=settings.seed,
        profile=settings.profile,
        shard=settings.shard,
        started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        strict_ledger=settings.strict_ledger,
        missing=settings.missing,
        notes=settings.notes,
        examples=settings.examples,
        selection=hashlib.sha256(repr(selection).encode()).hexdigest()[:12],
        stack=os.environ.get("OPCONFORM_STACK") or os.environ.get("TOX_ENV_NAME", ""),
        not_written=settings.not_written,
        modules=tuple(backend.name for backend in backends if backend.runtime.module),
        passes=tuple(backend.name for backend in backends if backend.runtime.transforms),
        graph_opsets=settings.graph_opsets if settings.graph_backends else (),
        graph_dtypes=settings.dtypes if settings.graph_backends else (),
        families={op: settings.catalogue.family(op) for op in settings.ops},
        other_names=other_names(settings),
        setups={b.name: b.runtime.setup for b in backends if b.runtime.setup != ON_CPU},
    )
    return Results(environment=environment(settings.registry), run=run)


class Recorder:
    """A pytest plugin for the controlling process."""

    def __init__(self, settings: Settings, failures_are_read: bool = True) -> None:
        self.settings = settings
        self.on_start: Callable[[str], None] = lambda nodeid: None
        self.on_done: Callable[[str, Results], None] = lambda nodeid, part: None
        self.follow_up: Callable[[Results], Iterable[Results]] = lambda results: ()
        self.saved = SavedReport(settings.out)
        self._failures_are_read = failures_are_read
        self._named: dict[str, Finding] = {}
        self.results: Results | None = None
        self.refusal = ""
        self._started = time.monotonic()
        self._begun = self._interrupted = False
        self._parts = [blank_results(settings)]
        self._done = 0
        self._processors: set[str] = set()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_newgateway(self, gateway: Any) -> None:
        if gateway.spec.popen and not (gateway.spec.python or gateway.spec.chdir):
            self._processors.add(environment().processor)
            return
        try:
            self._processors.add(checked_worker(gateway, self.settings).processor)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._begun |= SUITE_FILE in nodeid
        self.on_start(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._interrupted:  # What a process reports as it is stopped is no result.
            return
        if refusal := dict(report.user_properties).get(REFUSAL):
            self.refusal = str(refusal)
            pytest.exit(self.refusal, pytest.ExitCode.USAGE_ERROR)
        if (payload := getattr(report, ATTRIBUTE, None)) is not None:
            part = msgspec.json.decode(payload, type=Results)
            delattr(report, ATTRIBUTE)  # pytest keeps every report until the end.
        elif report.failed and SUITE_FILE in report.nodeid:
            part = Results(problems=(f"{report.nodeid}: {report.longreprtext}",))
        else:
            return
        if self._failures_are_read:
            self._name_one_case_for_each_finding(report, part)
        self._parts.append(part)
        self._done += 1
        if not self._done % _PARTS_AT_ONCE:  # Jobs of one op come together, and share most.
            self._parts[-_PARTS_AT_ONCE:] = [merged(self._parts[-_PARTS_AT_ONCE:])]
        self.on_done(report.nodeid, part)

    def _name_one_case_for_each_finding(self, report: pytest.TestReport, part: Results) -> None:
        """Many jobs meet one finding. Their failures all replay the case that the first one named."""
        for finding in part.new:
            if (first := self._named.setdefault(finding.id, finding)) is not finding:
                own, shared = (
                    printable(replay_command(f, f.smallest, self.settings.out))
                    for f in (finding, first)
                )
                report.longrepr = report.longreprtext.replace(
                    f"replay: {own}",
                    f"saved: the case of an earlier failure like it\n  replay: {shared}",
                )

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
        if (self._done or self._begun) and not self.refusal:
            stopped = bool(session.shouldstop or session.shouldfail)
            if not (stopped or self._interrupted):
                self._follow_up()
            self.finish(stopped)

    def _follow_up(self) -> None:
        """Work that depends on what all the jobs found."""
        self._parts = [merged(self._parts)]
        try:
            for part in self.follow_up(self._parts[0]):
                self._parts.append(encodable(part))
        except KeyboardInterrupt:
            self.pytest_keyboard_interrupt()

    def finish(self, stopped: bool = False) -> Results:
        results = merged([*self._parts, Results(in_scope=in_scope(self.settings))])
        if self._processors:  # Those that did the work.
            machine = replace(results.environment, processor="; ".join(sorted(self._processors)))
            results = replace(results, environment=machine)
        run = replace(results.run, seconds=round(time.monotonic() - self._started, 1))
        self.results = replace(results, run=run, partial=stopped or self._interrupted)
        with interrupts.ignored():
            named = (finding.smallest for finding in self._named.values())
            self.saved = save(self.results, self.settings.out, named)
        if self.settings.use_cache and any(b.source.language for b in self.settings.backends):
            cache.trim()
        return self.results
