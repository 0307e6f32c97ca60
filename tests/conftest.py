import json
import zlib

import pytest

from conformance import cli
from conformance.ledger.matching import Ledger
from conformance.workers.pool import Pool
from tests.browsing import browser, opened, visit  # noqa: F401


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"pool", "browser"} & set(getattr(item, "fixturenames", ())):
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("sweep") and zlib.crc32(item.name.encode()) % 4:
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
