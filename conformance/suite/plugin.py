"""The pytest plugin. conftest.py and `opconform run` load it; no entry point does, so that it never
touches a user's own pytest runs.
"""

import contextlib
import functools
import pickle
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest

from conformance.core.allocator import tune_allocator, with_a_deep_stack
from conformance.core.errors import BrokenLibrary, UsageError
from conformance.files.report_folder import check_report_folder
from conformance.files.writing import check_junit_file
from conformance.graphs.jobs import results_of_graphs
from conformance.planning.graph_jobs import GraphJob, GraphWitnessJob
from conformance.planning.items import Item, WitnessJob, items_of, results_of
from conformance.planning.options import Options, add_options
from conformance.planning.plan import Job
from conformance.planning.settings import Settings, settings_from
from conformance.planning.workarounds import SnippetJob
from conformance.search.search import Search
from conformance.suite import interrupts
from conformance.suite.recorder import ATTRIBUTE, REFUSAL, SUITE_FILE, Recorder
from reports.format.results import Results
from reports.output import encodable
from reports.text import terminal

RECORDER = pytest.StashKey[Recorder]()
_SETTINGS = pytest.StashKey[Settings]()
_RESULTS = pytest.StashKey[Results]()
_FIXTURES: dict[str, Any] = {
    "job": Job,
    "graphs": GraphJob,
    "witness": WitnessJob | GraphWitnessJob,
    "snippet": SnippetJob,
}


def pytest_addoption(parser: pytest.Parser) -> None:
    add_options(parser.getgroup("opconform").addoption)


def pytest_configure(config: pytest.Config) -> None:
    if hasattr(config, "workerinput"):
        config.stash[_SETTINGS] = pickle.loads(config.workerinput[ATTRIBUTE])
        return
    if config.option.help:
        return
    # `opconform run` brings a recorder of its own, with settings that it has already checked.
    recorder = next(
        (p for p in config.pluginmanager.get_plugins() if isinstance(p, Recorder)), None
    )
    if recorder is None:
        try:
            if junit := getattr(config.option, "xmlpath", None):
                check_junit_file(junit)
            checked_items(settings := settings_from(_options(config)))
            recorder = Recorder(settings)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(recorder)
        (undoing := contextlib.ExitStack()).enter_context(interrupts.interrupt_on_sigterm())
        config.add_cleanup(undoing.close)
    config.stash[RECORDER], config.stash[_SETTINGS] = recorder, recorder.settings


def _options(config: pytest.Config) -> Options:
    """The whole suite is sampled, so that it and the project's own tests take a quarter of an hour."""
    options = Options.of(config.option)
    return options if options.selects else options.over(Options(profile="sample"))


def checked_items(settings: Settings) -> list[Item]:
    """Raises `UsageError` for anything that can be told before the run starts."""
    found = items_of(settings, settings.ledger())
    check_report_folder(Path(settings.out))
    return found


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    # JSON cannot hold every path.
    node.workerinput[ATTRIBUTE] = pickle.dumps(node.config.stash[_SETTINGS])


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    for name, kind in _FIXTURES.items():
        if name in metafunc.fixturenames and metafunc.definition.path.name == SUITE_FILE:
            found = [item for item in _items(metafunc.config) if isinstance(item, kind)]
            metafunc.parametrize(name, found, ids=[item.id for item in found])


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> bool | None:
    """`pytest --op nms` asks about nms, not for the project's own tests as well."""
    is_asked = Options.of(config.option).selects and not config.option.file_or_dir
    return (
        True
        if is_asked and collection_path.is_file() and collection_path.name != SUITE_FILE
        else None
    )


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    items[:] = [item for item in items if not _stands_for_nothing(item)]


def _stands_for_nothing(item: pytest.Item) -> bool:
    """pytest makes a skipped test of an empty list of jobs or witnesses."""
    values = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return item.path.name == SUITE_FILE and not any(isinstance(v, Item) for v in values)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if report.when == "call" and _RESULTS in item.stash:
        setattr(report, ATTRIBUTE, msgspec.json.encode(item.stash[_RESULTS]).decode())
        del item.stash[_RESULTS]
    return report


@pytest.hookimpl(wrapper=True)
def pytest_sessionfinish(session: pytest.Session) -> Generator[None, None, None]:
    yield
    recorder = session.config.stash.get(RECORDER, None)
    if recorder and (results := recorder.results) and session.exitstatus == 0:
        all_skipped = results.cells and results.exit_status == 2
        # None of these may read as a pass.
        if all_skipped or results.is_incomplete or recorder.saved.failed:
            session.exitstatus = pytest.ExitCode.USAGE_ERROR


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    recorder = config.stash.get(RECORDER, None)
    if recorder and recorder.results:
        terminalreporter.section("conformance")
        terminalreporter.write_line(terminal.verdict(recorder.results, recorder.saved))


@pytest.fixture(scope="session")
def conformance_settings(pytestconfig: pytest.Config) -> Settings:
    return pytestconfig.stash[_SETTINGS]


@pytest.fixture(scope="module")
def _search(conformance_settings: Settings) -> Iterator[Search]:
    ledger = conformance_settings.ledger()
    tune_allocator()
    with conformance_settings.pool(ledger) as pool:
        yield Search(pool, ledger, replay_options=conformance_settings.replay_options)


@pytest.fixture
def perform(
    request: pytest.FixtureRequest, conformance_settings: Settings, _search: Search
) -> Callable[[Item], Results]:
    """Runs an item, and attaches its results to the test's report."""

    def results_for(item: Item) -> Results:
        if isinstance(item, GraphJob | GraphWitnessJob):
            return results_of_graphs(item, conformance_settings, _search)
        return results_of(item, conformance_settings, _search)

    def performed(item: Item) -> Results:
        try:
            results = encodable(with_a_deep_stack(lambda: results_for(item)))
        except BrokenLibrary as error:
            request.node.user_properties.append((REFUSAL, str(error)))
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        request.node.stash[_RESULTS] = results
        return results

    return performed


@functools.lru_cache(maxsize=1)
def _items(config: pytest.Config) -> list[Item]:
    settings = config.stash[_SETTINGS]
    return items_of(settings, settings.ledger())
