"""Scripts for graphs: each exits 1 while the fault is there, and 0 once it is mended."""

import subprocess
import sys

import onnx
import pytest

from conformance.repro.graphs.onnx import _code
from conformance.repro.literals import Literals
from tests.cli.test_graphs import case_file, nightly
from tests.graphs.written import expectation, of, pass_file

RUNTIME = """
import numpy as np

def load_onnx(model):
    return lambda feed: [{}]
"""
ENTRY = """
[[divergence]]
id = "mine"
title = "Abs is dropped"
component = "my pass"
kind = "bug"
ops = ["graph"]
backends = ["my_pass"]
symptoms = ["value"]
cause = "It takes a negated number for a positive one."
workaround = "None."
in_graphs = [{ nodes = ["a = Neg(x)", "y = Abs(a)"] }]
witness.backend = "my_pass"
witness.case = { op = "graph", nodes = ["a = Neg(x)", "y = Abs(a)"], inputs = { x = [2] } }
"""
DROPS_ABS = 'if node.op_type == "Abs" and before.op_type == "Neg": node.op_type = "Identity"'


def status_of(folder):
    return subprocess.run(
        [sys.executable, "-B", folder / "repro.py"], capture_output=True
    ).returncode


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "shown"),
    [
        (DROPS_ABS, "outside the bound"),
        nightly('node.input[0] = "nothing"', "an invalid model"),
        nightly("model.graph.input[0].name = model.graph.node[0].input[0] = 'z'", "have changed"),
        nightly('raise KeyError("no rule")', "an exception"),
        nightly("os.abort()", "got signal 6"),
    ],
)
def test_a_script_shows_a_passs_fault_until_it_is_mended(fault, shown, command, tmp_path):
    file = case_file(tmp_path, "a = Floor(x); b = Neg(a); y = Abs(b)")
    status, text = command("repro", file, f"--backend={pass_file(tmp_path, fault)}", "--out=out")
    assert (status, shown in text) == (0, True), text
    script = (tmp_path / "out/repro.py").read_text()
    assert script.count("make_node") == (2 if fault == DROPS_ABS else 1)
    assert "conformance" not in script
    pass_file(tmp_path, "pass")
    assert status_of(tmp_path / "out") == 0


@pytest.mark.nightly
def test_a_script_shows_a_runtimes_fault_in_whole_numbers_that_float64_cannot_hold(
    command, tmp_path
):
    file = case_file(tmp_path, "y = Abs(x)", inputs={"x": of("int64", [2**60 + 1])})
    (runtime := tmp_path / "mine.py").write_text(RUNTIME.format("feed['x'] - 1"))
    assert command("repro", file, "--backend=mine.py", "--out=out")[0] == 0
    runtime.write_text(RUNTIME.format("abs(feed['x'])"))
    assert status_of(tmp_path / "out") == 0


@pytest.mark.nightly
def test_an_entry_is_taken_by_its_id_and_a_mended_one_is_not_confirmed(command, tmp_path):
    (tmp_path / "mine.toml").write_text(ENTRY)
    words = ("repro", "mine", "--ledger=mine.toml", "--backend=my_pass.py", "--out=out")
    pass_file(tmp_path, DROPS_ABS)
    assert command(*words)[0] == 0
    assert "negated number" in (tmp_path / "out/report.md").read_text()
    pass_file(tmp_path, "pass")
    status, text = command(*words)
    assert (status, "nor does the suite" in text) == (1, True), text


@pytest.mark.nightly
@pytest.mark.parametrize("name", ["ort-graph", "onnxscript-optimizer", "onnxslim", "onnxsim"])
def test_a_graph_that_is_right_gives_a_script_that_says_so(name, command, tmp_path):
    file = case_file(tmp_path, "a = Identity(x); y = Add(a, c)", {"c": 0.1})
    status, text = command("repro", file, f"--backend={name}", "--out=out")
    assert (status, "nor does the suite" in text) == (1, True), text


def test_the_scripts_model_is_the_one_that_was_judged():
    nodes = (
        "f = ConstantOfShape(s, value={'values': [0.1], 'dtype': 'float16'}); "
        "g = Cast(f, to='float32'); a = LeakyRelu(x, alpha=0.123456789); b = Add(a, g); "
        "m = ReduceMax(b, axes=[]); y = Clip(m, None, c)"
    )
    inputs, constants = (
        {"x": of("float32", [1, -2], axes=["n"])},
        {"s": of("int64", [1]), "c": 1e-40},
    )
    judged = onnx.load_from_string(expectation(nodes, inputs, constants, opset=13).program)
    exec(f"import onnx, numpy as np\n{_code(judged, Literals())}", names := {})
    built = onnx.load_from_string(names["model"])
    for node in (*built.graph.node, *judged.graph.node):
        node.attribute.sort(key=lambda each: each.name)
    assert (built.graph, built.opset_import) == (judged.graph, judged.opset_import)


def test_a_list_has_the_passes_and_only_their_own_entries(command, tmp_path):
    (tmp_path / "mine.toml").write_text(ENTRY.replace("my_pass", "onnxslim"))

    def listed(*words):
        return command("list", *words, "--ledger=mine.toml")[1]

    assert "onnxslim" in listed("backends")
    for option in ("--op=graph", "--op=relu,graph", "--backend=onnxslim"):
        assert "Abs is dropped" in listed("divergences", option)
    for option in ("--op=abs", "--backend=onnxsim"):
        assert "Abs is dropped" not in listed("divergences", option)
    assert listed("divergences", "--backend=onnxslim").count("(bug, ") == listed(
        "divergences", "--backend=onnxslim", "--op=graph"
    ).count("(bug, ")


@pytest.mark.nightly
@pytest.mark.parametrize("name", ["torch", "ort-torchscript"])
@pytest.mark.slow
def test_a_programs_script_has_what_it_writes_to(name, command, tmp_path):
    inputs = {"x": of("float32", [1.5, -2, 4], axes=["n"])}
    file = case_file(
        tmp_path, "a = add_(x, c); y = mul(a, a)", {"c": 2}, inputs=inputs, language="pytorch"
    )
    status, text = command("repro", file, f"--backend={name}", "--out=out")
    assert (status, "nor does the suite" in text, "[3.5 0.  6. ]" in text) == (1, True, True), text
