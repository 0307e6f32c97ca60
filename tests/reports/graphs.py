"""Made-up results that hold generated graphs."""

from msgspec.structs import replace

from reports.format.blame import Blame
from reports.format.graphs import node_from, node_types
from reports.format.results import Cell, Environment, Evidence, Finding, Results, Run
from reports.format.sketches import Node, Sketch, Tensor

CLIPPED = {
    "nodes": ["t = Clip(x, low, high)", "y = Relu(t)"],
    "inputs": {"x": {"values": [[0.5, 2.0]], "axes": ["batch", 2]}},
    "constants": {"low": -2.0, "high": -1.0},
    "outputs": ["t", "y"],
}
BRANCHING = {
    "nodes": [
        "q = QuantizeLinear(x, scale, zero, axis=1)",
        "d = DequantizeLinear(q, scale, zero, axis=1)",
        "a, b = Split(d, axis=-1, num_outputs=2)",
        "m = ReduceMean(x, axes, keepdims=1)",
        "s = Sub(x, m)",
        "p = Mul(s, s)",
        "c = Concat(b, a, axis=1)",
        "w = Where(mask, c, p)",
        "y = Add(w, x)",
    ],
    "inputs": {"x": [[1.0, 2.0]], "mask": {"values": [True, False], "dtype": "bool"}},
    "constants": {"scale": 0.1, "zero": {"values": 0, "dtype": "int8"}, "axes": [*range(40)]},
    "outputs": ["y", "m", "a"],
}
IN_PLACE = {
    "language": "pytorch",
    "nodes": ["v = t(x)", "u = add_(v, c, alpha=2)", "y = sum(x, dim=0)"],
    "inputs": {"x": [[1.0, 2.0]]},
    "constants": {"c": 1.0},
}


def fused(name="x_max"):
    """What a pass makes of `CLIPPED`."""
    nodes = Node("Clip", ("x", "low", "high"), ("t",)), Node("Clip", ("x", "", name), ("y",))
    values = {"low": -2.0, "high": -1.0, name: -1.0}
    constants = tuple(Tensor(each, "float32", (), value) for each, value in values.items())
    return Sketch((Tensor("x", "float32", ("batch", 2)),), constants, nodes, ("t", "y"))


def graph_finding(backend="mine", graph=CLIPPED, rewritten=None, **fields):
    case = {"op": "graph", "dtype": "float32", "opset": 18, **graph}
    kinds = node_types(map(node_from, graph["nodes"]))
    file = f"cases/graph-{'-'.join(kinds)}.json"
    shown = Evidence(case, file, 18, "y: got -1, expected 0", 4, output="y", rewritten=rewritten)
    id = "-".join(["graph", backend, fields.get("symptom", "value"), *kinds])
    found = Finding(id, "graph", backend, "float32", "value", None, 1, (18,), shown, shown)
    return replace(found, **{"node_types": kinds, "first": 3, "at_fault": Blame("it"), **fields})


def graph_cell(backend="mine", dtype="float32", opset=18, graphs=100, **counts):
    status = "fail" if counts.get("failed") else "known" if counts.get("excused") else "pass"
    cases = graphs - counts.get("excused", 0) - counts.get("weak", 0)
    found = Cell("graph", backend, dtype, opset, status, cases, programs=graphs, broad=graphs)
    return replace(found, **counts)


def graph_run(cells, findings=(), version="1", ledger=(), **run):
    given = {"passes": ("mine",), "modules": (), "graph_opsets": (13, 18), **run}
    return Results(
        environment=Environment(versions={"onnxslim": version}),
        run=Run(**given),
        cells=tuple(cells),
        findings=tuple(findings),
        ledger=tuple(ledger),
    )


def with_findings(name="x_max"):
    """A pass that is wrong in two dtypes, and runtimes that are wrong in a graph and in a program."""
    scope = {"dtypes": ("float16", "float32"), "opsets": (13, 18), "count": 3}
    cells = [
        graph_cell(failed=2, rewritten=40),
        graph_cell("mine", "float16", 13, 10, failed=1, rewritten=5),
        graph_cell("mine", "float16", 18, 20, rewritten=7),
        graph_cell("ort-graph", failed=1, cases=90),
        graph_cell("ort-dynamo", failed=1),
        graph_cell("tvm-dynamo", failed=1),
    ]
    findings = [
        graph_finding(rewritten=fused(name), rewrite="fuse_relu_clip", **scope),
        graph_finding("ort-graph", BRANCHING),
        graph_finding("ort-dynamo", IN_PLACE),
        graph_finding("tvm-dynamo", IN_PLACE),
    ]
    return graph_run(cells, findings)
