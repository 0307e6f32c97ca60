"""The speed benchmark counts what it says that it counts. No time is asserted."""

import pytest

from benchmarks import per_case, speed
from benchmarks.timing import Timing
from reports.format.results import Cell, Results
from tests.helpers import ROOT

pytestmark = pytest.mark.slow


def test_a_further_case_costs_the_difference_of_two_commands(monkeypatch):
    def measured(arguments):
        count = int(arguments[-1])
        cell = Cell("neg", "b", "float32", 18, "known", cases=count, excused=count, weak=2 * count)
        return Timing(0, 7 + count / 100, 0, 0, Results(cells=(cell,)))

    monkeypatch.setattr(per_case, "measured", measured)
    found = per_case.of_opconform("neg")
    assert (found.each, found.judged) == pytest.approx((0.0025, 0.01))


def test_a_timed_run_reports_what_it_judged():
    options = ("--op", "sigmoid", "--dtype", "float32", "--profile", "quick")
    timing = speed.timed("--backend", str(ROOT / "examples/my_kernels.py"), *options)
    assert sum(cell.cases for cell in timing.results.cells) == 48
    assert 0 < timing.largest <= timing.together
