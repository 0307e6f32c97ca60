"""`diff` compares generated graphs by cause, and knows which graphs each run was given."""

import pytest
from msgspec.structs import replace

from reports.compare.diff import diff
from reports.format.results import Cell, Known
from reports.html.diff_page import ComparedFile, diff_page
from tests.reports.graphs import BRANCHING, graph_cell, graph_finding, graph_run

ENTRY = Known("folds", "", "", "bug", "", "", witness="confirmed")


def clean(graphs=100, version="1", **run):
    return graph_run([graph_cell(graphs=graphs, rewritten=9)], (), version, **run)


def failing(count=1, graphs=100, finding=None, version="2", **run):
    cell = graph_cell(graphs=graphs, rewritten=9, failed=count)
    return graph_run([cell], [replace(finding or graph_finding(), count=count)], version, **run)


def known(count=1, **run):
    cell = graph_cell(rewritten=9, excused=count, entries=(ENTRY.id,))
    return graph_run([cell], [graph_finding(entry=ENTRY.id, count=count)], "2", [ENTRY], **run)


def with_cell(**counts):
    return graph_run([graph_cell(**{"rewritten": 9, **counts})], (), "3")


RELU = {"nodes": ["y = Relu(x)"], "inputs": {"x": 1.0}}
LATE = graph_finding(first=500)
OTHER_CELLS = graph_run([graph_cell("mine", "int8", 13, rewritten=1)], seed=1)
OPS = graph_run([Cell("exp", "torch", "float32", None, "pass", cases=1)])
STALE = replace(clean(seed=1), ledger=(replace(ENTRY, witness="stale"),))
PAIRS = {
    "the same graphs fail": (clean(), failing(), 1, {"new"}),
    "the same graphs pass": (failing(), clean(), 0, {"fixed"}),
    "another symptom": (failing(), failing(finding=graph_finding(symptom="crash")), 1, {"new"}),
    "more of the same graphs": (failing(), failing(5), 1, {"new"}),
    "another smallest graph": (failing(), failing(finding=graph_finding(graph=RELU)), 0, set()),
    "another cause": (failing(), failing(finding=graph_finding(graph=BRANCHING)), 1, {"new", "fixed"}),
    "it got an entry": (failing(), known(), 0, set()),
    "it lost its entry": (known(), failing(), 1, {"new"}),
    "the same graphs meet an entry": (clean(), known(), 1, {"new"}),
    "other graphs meet an entry": (clean(seed=1), known(), 0, set()),
    "other graphs miss an entry": (known(), clean(seed=1), 0, set()),
    "its witness passes": (known(), STALE, 0, {"fixed"}),
    "its witness fails again": (STALE, known(), 1, {"new"}),
    "a rare one on other graphs": (clean(seed=1), failing(), 4, {"not compared"}),
    "a rare one in the same code": (clean(seed=1), failing(version="1"), 0, set()),
    "a rare one in a module": (clean(seed=1, modules=("mine",)), failing(version="1"), 4, {"not compared"}),
    "a common one on other graphs": (clean(seed=1), failing(30), 1, {"new"}),
    "a rare one is not met": (failing(), clean(seed=1), 0, set()),
    "a common one is not met": (failing(30), clean(seed=1), 0, {"fixed"}),
    "other opsets are other graphs": (failing(), clean(graph_opsets=(18,)), 0, set()),
    "other dtypes have other odds": (failing(30), clean(graph_dtypes=("float32",)), 0, set()),
    "more graphs, and an early one fails": (clean(), failing(graphs=1000), 1, {"new"}),
    "more graphs, and a late one fails": (clean(), failing(1, 1000, LATE), 4, {"not compared"}),
    "fewer graphs lack the late one": (failing(1, 1000, LATE), clean(), 0, set()),
    "fewer graphs have the early one": (failing(graphs=1000), clean(), 0, {"fixed"}),
    "other cells": (clean(), OTHER_CELLS, 0, set()),
    "one shard of it": (failing(), clean(50, shard=(1, 2)), 4, {"not compared"}),
    "the same shard": (failing(shard=(1, 2)), clean(shard=(1, 2)), 0, {"fixed"}),
    "it is now refused": (failing(), with_cell(cases=99), 1, {"support lost", "not compared"}),
    "other graphs are refused": (clean(seed=1), with_cell(cases=90), 0, set()),
    "most are refused": (clean(seed=1), with_cell(cases=20), 1, {"support lost"}),
    "it cannot be judged": (failing(), with_cell(weak=1, unjudged=("my.A",)), 4, {"not compared"}),
    "the pass is idle": (clean(), with_cell(rewritten=0), 4, {"not compared"}),
    "graphs are added": (OPS, replace(OPS, cells=OPS.cells + clean().cells), 0, {"not compared"}),
    "graphs are left out": (replace(OPS, cells=OPS.cells + clean().cells), OPS, 4, {"not compared"}),
    "failing graphs are added": (OPS, failing(), 1, {"new", "not compared"}),
}  # fmt: skip


@pytest.mark.parametrize(("old", "new", "status", "kinds"), PAIRS.values(), ids=PAIRS)
def test_what_changed(old, new, status, kinds):
    [comparison] = (found := diff(old, new)).comparisons
    assert {change.kind for change in comparison.changes} - {"unchanged"} == kinds
    assert found.exit_status == status


def test_the_page_gives_the_graph_that_the_old_run_may_have_missed():
    old, new = clean(seed=1), failing()
    files = ComparedFile("a", old), ComparedFile("b", new, "b/index.html")
    page = diff_page(diff(old, new), *files, "diff-cases")
    assert "y = Relu(t)" in page
    assert "diff-cases/graph-Clip-Relu.json" in page
    assert "b/index.html#op=graph&amp;backend=mine&amp;at=op-graph" in page
