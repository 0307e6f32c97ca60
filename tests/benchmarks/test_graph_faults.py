"""No faulty rewrite is vacuous, and no careful one is faulty on its witness."""

import pytest

from benchmarks.graphs.faults import FAULTS
from benchmarks.graphs.honest import PASSES
from benchmarks.graphs.in_process import examiner_of
from conformance.files.graphs import graph_from
from conformance.graphs.onnx.truth import expected


@pytest.mark.parametrize("fault", FAULTS, ids=lambda each: each.name)
def test_a_witness_convicts_the_faulty_rewrite_alone(fault):
    witness = expected(fault.witness)
    assert examiner_of(fault.faulty).tried(witness).symptom
    assert examiner_of(fault.careful).tried(witness).conforms


@pytest.mark.parametrize("name", PASSES)
def test_an_honest_pass_changes_a_graph_and_conforms(name):
    nodes = [
        "c = Sqrt(a)",
        "n = BatchNormalization(x, a, a, a, a)",
        "s = Add(n, a)",
        "t = Add(s, a)",
        "p = Mul(t, a)",
        "q = Div(p, a)",
        "y = Sub(q, c)",
    ]
    tensors = {"inputs": {"x": [[0.3, -1.7]]}, "constants": {"a": [0.7, 3.1]}}
    graph = expected(graph_from({"op": "graph", "nodes": nodes, **tensors}))
    trial = examiner_of(PASSES[name]).tried(graph)
    assert trial.rewritten
    assert trial.conforms
