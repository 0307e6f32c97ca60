"""The speed benchmark runs. Its figures are not asserted."""

from benchmarks import per_case, speed
from conformance.search import Search
from tests.helpers import ROOT


def test_all_three_ways_are_timed_on_an_op(pool, ledger):
    found = per_case.costs("nms", Search(pool, ledger), 20)
    assert min(found.opconform, found.loop, found.bare) > 0


def test_a_timed_run_reports_what_it_judged():
    options = ("--op", "sigmoid", "--dtype", "float32", "--profile", "quick")
    timing = speed.timed("--backend", str(ROOT / "examples/my_kernels.py"), *options)
    assert timing.counts.startswith("48 cases judged")
    assert 0 < timing.largest <= timing.together
