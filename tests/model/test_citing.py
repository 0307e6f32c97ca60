"""A check names the ledger's entry for a graph where a user's model meets it, and changes no verdict."""

import numpy as np
import onnx
import pytest

from conformance.backends.registry import REGISTRY
from conformance.ledger.matching import Ledger
from conformance.model.graph.reading import graph_of
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.citing import Citer
from tests.graphs.written import expectation, of
from tests.helpers import strict_json

ENTRY = """
[[divergence]]
id = "{id}"
title = "<b>{id}</b> goes wrong"
component = "{backend}"
kind = "bug"
ops = ["graph"]
backends = ["{backend}"]
symptoms = ["{symptom}"]
cause = "Not yet known."
workaround = "Do without {id}."
in_graphs = [{{ nodes = {nodes!r}, when = [{when}], {more} }}]
witness.backend = "{backend}"
witness.case = {{ op = "graph", nodes = ["y = Abs(x)"], inputs = {{ x = [1] }} }}
"""
# It takes Abs after Neg for nothing, unless the tensor between them is exposed.
FUSING = """
import onnx
from onnx.reference import ReferenceEvaluator

def load_onnx(content):
    model = onnx.load_from_string(content)
    exposed = {each.name for each in model.graph.output}
    negated = {node.output[0] for node in model.graph.node if node.op_type == "Neg"} - exposed
    for node in model.graph.node:
        if node.op_type == "Abs" and node.input[0] in negated:
            FAULT
    evaluator = ReferenceEvaluator(model)
    return lambda feed: evaluator.run(None, feed)
"""
X = {"x": [[1.5, -2, 0.25, 3]]}
CLIPPED = "a = Clip(x, low, high); y = Relu(a)"
BELOW_ZERO = '{ is = "between", tensor = "high", high = -1e-30 }'


def entry(id, backend, nodes, when="", more="messages = []", symptom="value"):
    fields = {"nodes": nodes.split("; "), "when": when, "more": more, "symptom": symptom}
    return ENTRY.format(id=id, backend=backend, **fields)


@pytest.fixture
def checked(command, tmp_path):
    def check(graph, ledger, *words):
        (tmp_path / "mine.toml").write_text(ledger)
        if graph:
            (tmp_path / "m.onnx").write_bytes(graph.program)
            np.savez(tmp_path / "in.npz", **graph.case.inputs)
            words = ("m.onnx", "--inputs=in.npz", *words)
        status, text = command("check", *words, "--no-ledger", "--ledger=mine.toml", "--out=out")
        page = (tmp_path / "out/index.html").read_text()
        assert "<b>right</b>" not in page
        assert "Do without right." in page, text
        assert "other" not in {
            e["id"] for e in strict_json(tmp_path / "out/results.json")["ledger"]
        }
        return status, " ".join(text.split())

    return check


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "symptom", "more", "told"),
    [
        ('node.op_type = "Identity"', "value", "messages = []", "In the ledger: <b>right</b>"),
        pytest.param(
            'raise KeyError("no fusion")',
            "exception",
            'messages = ["no fusion"]',
            "This looks like a known bug of fusing-graph, at b, y (Neg + Abs)",
            marks=pytest.mark.nightly,
        ),
    ],
)
def test_a_runtimes_fault_between_two_nodes(fault, symptom, more, told, checked, tmp_path):
    (tmp_path / "fusing.py").write_text(FUSING.replace("FAULT", fault))
    graph = expectation("a = Mul(x, c); b = Neg(a); y = Abs(b)", X, {"c": 2})
    nodes, large = "t = Neg(x); y = Abs(t)", '{{ is = "between", tensor = "t", low = {} }}'
    ledger = entry("other", "fusing-graph", nodes, large.format(5), more, symptom)
    ledger += entry("right", "fusing-graph", nodes, large.format(4), more, symptom)
    status, text = checked(graph, ledger, "--backend=fusing.py")
    assert (status, told in text) == (1, True), text


@pytest.mark.nightly
def test_a_rewrite_is_named_only_if_the_layer_is_right_without_it(checked):
    inputs = {"x": of("int64", [7, 9]), "z": of("int64", [2, 3])}
    nodes = "t = Div(c, z); y = Mul(x, t)"
    graph = expectation(nodes, inputs, {"c": of("int64", 1)}, constant_nodes=True)
    one = '{ is = "constant", tensor = "c" }, { is = "between", tensor = "c", low = 1, high = 1 }'
    ledger = entry("other", "ort-graph", nodes, one, 'rewrite = "ConvAddFusion"')
    ledger += entry("right", "ort-graph", nodes, one, 'rewrite = "DivMulFusion"')
    status, text = checked(graph, ledger, "--backend=ort")
    assert (status, "right with DivMulFusion switched off" in text) == (1, True), text


@pytest.mark.nightly
def test_a_parting_is_likened_to_a_passs_bug(checked, tmp_path):
    limits = {"low": -3, "high": -1}
    rest = "; b = Add(y, x); d = Neg(b); z = Abs(d)"
    original = expectation(CLIPPED + rest, X, limits, constant_nodes=True)
    (tmp_path / "a.onnx").write_bytes(original.program)
    converted = expectation("y = Clip(x, low, high)" + rest, X, limits | {"low": 0})
    ledger = entry("other", "onnxslim", "t = Neg(x); y = Abs(t)")
    ledger += entry("right", "onnxscript-optimizer", CLIPPED, BELOW_ZERO)
    status, text = checked(converted, ledger, "--backend=ort", "--against=a.onnx")
    assert (status, "looks like a known bug of onnxscript-optimizer" in text) == (1, True), text


@pytest.mark.nightly
@pytest.mark.slow
def test_an_export_that_is_wrong_through_its_optimiser(checked, tmp_path):
    (tmp_path / "net.py").write_text(
        "import torch\n"
        "def build():\n"
        "    return torch.nn.Sequential(torch.nn.Hardtanh(-3, -1), torch.nn.ReLU()), (torch.randn(4),)"
    )
    ledger = "".join(
        entry(id, "onnxscript-optimizer", CLIPPED, BELOW_ZERO, f'rewrite = "{rewrite}"')
        for id, rewrite in (("other", "FuseSuccessiveClip"), ("right", "FuseSuccessiveReluClip"))
    )
    status, text = checked(None, ledger, "net.py:build", "--backend=ort-dynamo", "--examples=1")
    assert (status, "optimize=False" in text, "FuseSuccessiveReluClip" in text) == (1, True, True)


def test_a_pattern_with_two_branches_is_found_in_a_model_of_10000_nodes():
    make, nodes = onnx.helper.make_node, []
    for at in range(3334):
        nodes += [make("Abs", [f"x{at}"], [f"{side}{at}"], f"{side}{at}") for side in "ab"]
        nodes += [
            make("Sub" if at == 3333 else "Max", [f"a{at}", f"b{at}"], [f"x{at + 1}"], f"n{at}")
        ]
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [1]) for name in ("x0", "x3334"))
    proto = onnx.helper.make_model(onnx.helper.make_graph(nodes, "long", [x], [y]))
    proto.opset_import[0].version = 18
    model = ModelWithInputs(graph_of(proto.SerializeToString()), {"x0": np.ones(1, "float32")})
    text = entry("right", "onnxslim", "a = Abs(u); b = Abs(v); y = Sub(a, b)")
    citer = Citer(model, Ledger.load([("mine", text)], False), {})
    slim = REGISTRY.every_backend["onnxslim"]
    for at, count in ((None, 1), ([10_000], 1), ([5], 0)):
        found = [citer.cited(each).nodes for each in citer.sightings(slim, "value", at=at)]
        assert found == [("a3333", "b3333", "n3333")] * count
