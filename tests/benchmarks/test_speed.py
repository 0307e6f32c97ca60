"""The speed benchmark counts what it says that it counts. No time is asserted."""

import itertools

import pytest

from benchmarks import per_case, speed
from conformance.search.search import Search
from tests.helpers import ROOT

pytestmark = pytest.mark.slow


def test_each_way_is_timed_for_one_case_that_really_ran(pool, ledger, monkeypatch):
    """On a clock that gains a second at each reading, a cost is one over the number of cases."""
    ticks, ran, real = itertools.count(), [], per_case._tried
    monkeypatch.setattr(per_case, "_cpu_seconds", lambda: next(ticks))
    monkeypatch.setattr(per_case.time, "process_time", lambda: next(ticks))
    monkeypatch.setattr(per_case, "_tried", lambda *call: ran.append(real(*call)) or ran[-1])
    found = per_case.costs("nms", Search(pool, ledger), 20)
    assert (found.opconform, found.bare) == (1 / 20, 1 / 20)
    assert 1 / 20 <= found.loop < 1 / 5  # Hypothesis may draw an input twice.
    assert len(ran) == 3 * 20
    assert all(ran)


def test_a_timed_run_reports_what_it_judged():
    options = ("--op", "sigmoid", "--dtype", "float32", "--profile", "quick")
    timing = speed.timed("--backend", str(ROOT / "examples/my_kernels.py"), *options)
    assert sum(cell.cases for cell in timing.results.cells) == 48
    assert 0 < timing.largest <= timing.together
