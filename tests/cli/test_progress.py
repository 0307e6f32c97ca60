import threading

from conformance.cli import progress
from conformance.planning.items import items_of
from reports.format.results import Results
from tests.helpers import settings
from tests.reported import finding


def test_lines_come_while_nothing_finishes(monkeypatch, capfd):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.001)
    asked = threading.Semaphore(0)
    with progress.heartbeat(lambda: asked.release() or "still here"):
        assert all(asked.acquire(timeout=60) for _ in range(4))
    assert capfd.readouterr().err.count("still here\n") >= 4


def test_a_line_names_what_is_built_and_what_is_left(ledger):
    items = items_of(settings(op="neg", backend="torch", dtype="float16"), ledger)
    shown = progress.Progress(items, 1)
    first, second = (f"test_conformance.py::test_conforms[{item.id}]" for item in items[:2])
    shown.start(first)
    shown.finish(first, Results(findings=(finding(),)))
    shown.start(second)
    line = shown.line()
    assert line.startswith(f"[1/{len(items)}] 0 cases, 1 new finding, ")
    assert line.endswith(" left: building and running neg (float16) on torch")
