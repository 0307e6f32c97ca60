"""The verdict, the drawings and the stored results of generated graphs."""

import itertools
import json
import random

import pytest
from msgspec.structs import replace

from conformance.files.graphs import graph_from
from conformance.files.results import read_results
from reports.format import runs
from reports.format.merge import merged
from reports.format.results import Cell
from reports.html import graph_drawing
from reports.text import terminal, wording
from reports.text.causes import new_causes
from reports.text.saved import SavedReport
from tests.reported import HOSTILE, write_report
from tests.reports.graphs import (
    BRANCHING,
    CLIPPED,
    IN_PLACE,
    fused,
    graph_cell,
    graph_finding,
    graph_run,
    with_findings,
)


def verdict(results):
    return terminal.verdict(results, SavedReport("out"))


def rows(text):
    return [line.split() for line in text.splitlines()]


def test_graphs_are_counted_apart_from_ops_with_the_passes_last():
    ops = [Cell(f"op{i}", "ort-graph", "float32", 18, "pass", cases=5) for i in range(12)]
    cells = [graph_cell("a-pass", rewritten=40), graph_cell("ort-graph", cases=90)]
    text = verdict(graph_run([*ops, *cells], passes=("a-pass",)))
    assert rows(text)[:7] == [
        ["ort"],
        ["graph"],
        ["12", "ops", "pass"],
        [],
        ["graphs", "on", "judged", "unsupported", "changed"],
        ["ort-graph", "pass", "90", "10"],
        ["a-pass", "pass", "100", "0", "40"],
    ]
    assert "60 cases judged" in text
    assert text.endswith("OK: nothing new diverges")


def test_a_finding_shows_its_nodes_and_rewrite_and_the_run_speaks_of_no_op():
    results = with_findings()
    text = verdict(replace(results, findings=results.findings[:1]))
    assert "graph of Clip, Relu on mine (float16, float32, opset 13,18): value, in 3 graphs" in text
    assert "t = Clip(x, low, high); y = Relu(t), where low = -2.0, high = -1.0" in text
    assert "the rewrite fuse_relu_clip" in text
    assert not {"op", "ops", "form", "cases", "measured"} & set(text.split())
    in_full = terminal.finding_text(results.findings[0], "out")
    assert "(declared as float32[batch, 2])" in in_full
    assert "y = Clip(x, None, x_max)" in in_full


def test_a_pass_that_changed_nothing_is_ok_but_not_put_to_the_test():
    results = graph_run([graph_cell()])
    assert results.exit_status == 0
    assert wording.headline(results).endswith(
        "mine changed no graph, and so was not put to the test"
    )


@pytest.mark.parametrize("weak", [5, 100])
def test_nodes_that_cannot_be_judged_are_not_ok(weak):
    results = graph_run([graph_cell(weak=weak, rewritten=weak, unjudged=("my.A", "my.B"))])
    assert results.exit_status == 4
    *_, last = (text := verdict(results)).splitlines()
    assert last.startswith("NOT CHECKED")
    assert last.endswith("--accept-unjudged my.A,my.B")
    assert rows(text)[1][:2] == ["mine", "unchecked"]


def test_findings_share_a_cause_across_backends_but_not_across_graphs():
    found = {cause.title.partition(":")[0]: cause for cause in new_causes(with_findings())}
    assert len(found) == 3
    assert [f.backend for f in found["graph of t, add_, sum"].findings] == [
        "ort-dynamo",
        "tvm-dynamo",
    ]


def drawn(graph):
    [found] = graph_drawing.drawings(graph_finding(graph=graph).smallest, "mine")
    return found


def test_boxes_stay_apart_inside_the_drawing_and_below_what_they_take():
    rng = random.Random(0)
    for _ in range(60):
        names, nodes = ["x", "z"], []
        for at in range(rng.randint(1, 12)):
            taken = ", ".join(rng.choices([*names, "c"], k=rng.randint(1, 3)))
            nodes.append(f"t{at} = {'A' * rng.randint(1, 30)}({taken})")
            names.append(f"t{at}")
        given = {"inputs": {"x": [1], "z": 2}, "constants": {"c": 0}}
        drawing = drawn({"nodes": nodes, "outputs": rng.sample([*names, "c"], 2), **given})
        spots = [box.spot for box in drawing.boxes]
        for one, other in itertools.combinations(spots, 2):
            is_beside = abs(one.x - other.x) > (one.width + other.width) / 2
            assert is_beside or one.y + one.height < other.y or other.y + other.height < one.y
        for spot in spots:
            assert spot.width / 2 < spot.x < drawing.layout.width - spot.width / 2
            assert all(source.y + source.height < spot.y for source in spot.sources)


def test_calls_keep_their_order_where_one_writes_in_place():
    boxes = [box for box in drawn(IN_PLACE).boxes if box.style == "node"]
    assert boxes[0].spot.y < boxes[1].spot.y < boxes[2].spot.y
    assert boxes[1].details == ["c: float32[] = 1.0", "alpha=2", "writes v in place"]


def test_an_input_that_was_written_wrongly_is_marked():
    shown = replace(graph_finding(graph=IN_PLACE).smallest, output="x after the call")
    [drawing] = graph_drawing.drawings(shown, "inductor")
    assert [b.title for b in drawing.boxes if b.style == "wrong"] == [["✕ wrong: x after the call"]]


def test_a_graph_that_is_too_large_or_cannot_be_read_still_gets_a_page(tmp_path):
    large = replace(fused(), nodes=fused().nodes * 40)
    odd = graph_finding("ort-graph")
    shown = replace(odd.smallest, case=odd.smallest.case | {"nodes": ["not a node"]})
    findings = [graph_finding(rewritten=large), replace(odd, smallest=shown, entry="known")]
    write_report(graph_run([graph_cell(failed=1)], findings), tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert "too large to draw" in page
    assert "No drawing" in page


def test_results_and_cases_are_read_back_as_they_were(tmp_path):
    results = with_findings(HOSTILE)
    write_report(results, tmp_path)
    assert read_results(tmp_path) == results
    case = graph_from(json.loads((tmp_path / results.findings[0].smallest.file).read_text()))
    assert [*map(str, case.nodes)] == CLIPPED["nodes"]
    assert len((tmp_path / "tolerances.csv").read_text().splitlines()) == 1


def test_shards_join_a_cause_under_its_smallest_graph():
    small = graph_finding(dtypes=("float32",), first=70)
    large = graph_finding(graph=BRANCHING, id=small.id, dtypes=("int8",), opsets=(13,), first=0)
    large = replace(large, worst=replace(large.worst, share=9.0))
    parts = [graph_run([graph_cell(failed=1)], [each]) for each in (large, small)]
    [found] = merged(parts).findings
    assert found == replace(small, count=2, dtypes=("float32", "int8"), opsets=(13, 18), first=0)


def test_later_graphs_replace_earlier_graphs_and_no_ops():
    failing = Cell("exp", "torch", "float32", None, "fail", cases=1, failed=1)
    ops = graph_run([failing, graph_cell()], started="2025-01-01")
    first = graph_run([graph_cell()], started="2025-01-02")
    second = graph_run([graph_cell(dtype="int8")], started="2025-01-03")
    assert runs.current([ops, first, second]) == [ops, second]
