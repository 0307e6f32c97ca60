"""The command that scores the generated graphs."""

from dataclasses import replace

from benchmarks.graphs import detection
from benchmarks.graphs.faults import algebra, layouts
from conformance.graphs.onnx.truth import expected

SLICE, FACTOR = layouts.slice_of_everything_runs_backwards, algebra.factor_is_only_close_to_one


def test_graphs_are_counted_up_to_the_first_catch():
    graphs = [expected(each.witness) for each in (FACTOR, SLICE, SLICE)]
    assert detection.first_catch(SLICE, graphs) == 2
    assert detection.first_catch(SLICE, graphs[:1]) is None


def test_it_is_no_catch_if_the_careful_twin_fails_too():
    never_careful = replace(SLICE, rule=lambda g, n: n[0])
    assert detection.first_catch(never_careful, [expected(SLICE.witness)]) is None


def test_the_status_tells_of_an_accused_rewrite(monkeypatch, capsys):
    monkeypatch.setattr(detection, "generated", lambda *_: expected(SLICE.witness))
    arguments = ["--graphs", "1", "--only", SLICE.name]
    assert detection.main(arguments) == 0
    assert f"{SLICE.name} 1 1 " in " ".join(capsys.readouterr().out.split())
    monkeypatch.setitem(detection.HONEST, f"{SLICE.name}, careful", SLICE.faulty)
    assert detection.main(arguments) == 1
