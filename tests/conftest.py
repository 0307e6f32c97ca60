import compileall
import json

import pytest

from conformance import cli
from conformance.ledger.matching import Ledger
from conformance.workers.pool import Pool
from tests import rotation
from tests.browsing import browser, opened, visit  # noqa: F401
from tests.helpers import ROOT

TURN = rotation.current_turn()


def pytest_configure(config):
    """Under PYTHONDONTWRITEBYTECODE, each of the hundreds of processes would compile these."""
    if not hasattr(config, "workerinput"):
        for package in ("conformance", "opconform", "reference", "reports"):
            compileall.compile_dir(ROOT / package, quiet=2)


def pytest_report_header():
    return f"rotating tests: {rotation.VARIABLE}={TURN}, of 0 to {rotation.TURNS - 1}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    rotating = [item.nodeid for item in items if item.get_closest_marker("rotates")]
    resting = set(rotation.resting(rotating, TURN))
    for item in items:
        if {"pool", "browser"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)
        if item.nodeid in resting:
            item.add_marker(pytest.mark.nightly)


@pytest.fixture(autouse=True)
def only_slow_tests_export(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(Pool, "_exported", lambda *_: pytest.fail("mark this test slow"))


@pytest.fixture(scope="session")
def ledger():
    return Ledger.load()


@pytest.fixture(scope="session")
def pool(ledger):
    with Pool(is_recorded=lambda *failure: bool(ledger.build_gap(*failure))) as shared:
        yield shared


@pytest.fixture
def plant(monkeypatch):
    """Tells `benchmarks/planted.py` which fault each node is to have."""
    return lambda **faults: monkeypatch.setenv("OPCONFORM_FAULTS", json.dumps(faults))


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Calls a command that needs no pytest session of its own; gives its status and output."""
    monkeypatch.chdir(tmp_path)
    for name in ("PYTHONSAFEPATH", "PYTEST_DISABLE_PLUGIN_AUTOLOAD"):  # `run` sets them for good.
        monkeypatch.setenv(name, "")

    def call(*arguments):
        status = cli.main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return call
