"""Graphs as files, and the ledger's patterns over them."""

import json

import pytest

from conformance.core.errors import UsageError
from conformance.files.graphs import graph_from, graph_table
from conformance.ledger.entries import Pattern, parse_ledger
from conformance.ledger.graphs import found_in
from reports.format.graphs import node_from
from tests.graphs.written import expectation, graph, of

INPUTS = {"x": of("float32", [[1, -2]], axes=["n", 2])}
NODES = "a = Relu(x); b = Add(c, a); y = Clip(b, None, high); z = Transpose(a, perm=[1, 0])"
ENTRY = """
[[divergence]]
id = "mine"
title = "t"
component = "mine"
kind = "bug"
ops = ["graph"]
backends = ["*"]
symptoms = ["value"]
cause = "c"
workaround = "w"
witness = { backend = "mine", case = { op = "graph", nodes = ["y = Relu(x)"], inputs = { x = 1 } } }
"""


@pytest.mark.parametrize(
    "line",
    [
        "a, _, b = com.microsoft.Split(x, None, axis=-1, mode='edge', ends=[-inf, 1e-09])",
        "y = ConstantOfShape(s, value={'dtype': 'int64', 'values': [3]})",
        "y = (Add|Sub)(x, _)",
    ],
)
def test_a_line_comes_back_as_it_was(line):
    assert str(node_from(line)) == line


@pytest.mark.parametrize(
    "line",
    ["Relu(x)", "y = Relu(1)", "y = f(x, k=open('a'))", "y = f(**x)", "y = f(x); z = f(y)", ""],
)
def test_nothing_but_a_node_is_read(line):
    with pytest.raises(ValueError, match="is not a node"):
        node_from(line)


def test_a_graph_survives_its_file():
    constants = {"c": of("int8", [1]), "e": of("float16", [], shape=[0, 2])}
    case = graph("y = Where(c, x, e)", INPUTS, constants, opset=13, constant_nodes=True)
    assert graph_from(json.loads(json.dumps(graph_table(case)))).digest == case.digest


@pytest.mark.parametrize(
    ("nodes", "told"), [("y = Relu(z)", "gives 'z'"), ("x = Relu(x)", "defined twice")]
)
def test_a_graph_with_a_loose_end_is_refused(nodes, told):
    with pytest.raises(UsageError, match=told):
        graph(nodes, INPUTS)


@pytest.mark.parametrize(
    ("nodes", "when", "count"),
    [
        ("r = Relu(_); s = Add(r, k)", {"is": "constant", "tensor": "k"}, 1),
        ("r = Relu(_); s = Sub(r, k)", None, 0),
        ("r = Relu(_); s = (Add|Transpose)(r)", {"is": "shared", "tensor": "r"}, 2),
        ("r = Any(_); s = Clip(r, None, h)", {"is": "between", "tensor": "h", "high": 0}, 0),
        ("s = Clip(r, low)", None, 0),
        ("s = Add(r, r)", None, 0),
        ("s = Transpose(r, perm=[1, 0])", {"is": "dynamic", "tensor": "s"}, 1),
        ("s = Transpose(r, perm=[0, 1])", None, 0),
        ("s = Any(r)", {"is": "graph_output", "tensor": "s"}, 2),
        ("s = Relu(r)", {"not": "graph_input", "tensor": "r"}, 0),
    ],
)
def test_a_pattern_holds_only_where_it_says(nodes, when, count):
    wiring = expectation(NODES, INPUTS, {"c": 1, "high": 6}, outputs=["y", "z"]).wiring
    pattern = Pattern(tuple(nodes.split("; ")), (when,) if when else ())
    assert len([*found_in(wiring, pattern)]) == count


@pytest.mark.parametrize(
    ("pattern", "told"),
    [
        ("", "needs a pattern"),
        ('in_graphs = [{ nodes = ["Relu"] }]', "is not a node"),
        ('in_graphs = [{ nodes = ["y = Relu(x)"], when = [{ is = "rnk" }] }]', "Did you mean rank"),
        (
            'in_graphs = [{ nodes = ["y = Relu(x)"], when = [{ is = "rank", tensor = "z" }] }]',
            "no tensor 'z'",
        ),
    ],
)
def test_a_wrong_pattern_is_refused(pattern, told):
    with pytest.raises(UsageError, match=told):
        parse_ledger("mine.toml", ENTRY + pattern)
