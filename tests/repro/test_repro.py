import ast
import builtins
import io
import json
import re
import subprocess
import symtable
import sys

import ml_dtypes
import numpy as np
import pytest

from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import rounded
from conformance.core.outcome import Outcome
from conformance.judging.judge import SYMPTOMS, Truth, judge
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.repro import accepted
from conformance.repro.confirm import confirm
from conformance.repro.inlining import Inliner
from conformance.repro.literals import Literals
from conformance.repro.text import prose
from tests.helpers import case, opconform

pytestmark = pytest.mark.slow

# For each backend: an entry, whether the witness names another backend, and what the script imports.
ENTRIES = {
    "torch": ("torch-mean-bag-overflows-float16", False, {"torch"}),
    "ort-dynamo": ("dynamo-drops-label-smoothing", False, {"torch", "onnxscript", "onnxruntime"}),
    "ort-torchscript": ("ort-mean-of-nothing-is-zero", False, {"onnxruntime"}),
    "ort-graph": ("ort-refuses-an-empty-pool", False, {"onnxruntime"}),
    "tvm-dynamo": ("tvm-relu-of-nan-is-zero", True, {"tvm", "onnx"}),
    "tvm-torchscript": ("tvm-never-writes-an-empty-sum", False, {"tvm", "onnx"}),
    "tvm-graph": ("tvm-suppresses-at-the-threshold", False, {"tvm", "onnx"}),
    "tvm-export": ("tvm-relu-of-nan-is-zero", True, {"torch", "tvm"}),
    "tvm-te": ("tvm-relu-of-nan-is-zero", True, {"tvm"}),
    "inductor": ("torch-mean-bag-overflows-float16", True, {"torch"}),
    "openvino-dynamo": ("openvino-x-over-x-is-not-one", False, {"openvino"}),
    "openvino-torchscript": ("openvino-int64-is-int32", False, {"openvino"}),
    "openvino-graph": ("openvino-erf-loses-small-values", False, {"openvino"}),
}
RIGHT = "return np.maximum(input, 0)"
FAULTS = {
    "value": "return np.maximum(input, 0) + np.float32(0.5)",
    "nan": "return np.sqrt(input) * 0 + np.maximum(input, 0)",
    "shape": "return np.maximum(input, 0)[None]",
    "dtype": "return np.maximum(input, 0).astype(np.float64)",
    "mutation": "return np.maximum(input, 0, out=input)",
    "exception": "raise KeyError('``` <b>')",
    "crash": "os._exit(0)",
    "timeout": "time.sleep(60)",
    "memory": "return [(np.ones(1 << 22), time.sleep(0.01)) for _ in range(32)]",
}
LIMITS = {"timeout": ["--case-timeout", "1"], "memory": ["--memory-limit", "0.1"]}


def libraries(script):
    nodes = list(ast.walk(ast.parse(script.read_text("utf-8"))))
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names


def status_of(script):
    return subprocess.run(
        [sys.executable, "-B", script], capture_output=True, timeout=600
    ).returncode


def write_kernel(folder, body):
    text = f"import os, time\nimport numpy as np\n\ndef relu(input):\n    {body}\n"
    (folder / "mine.py").write_text(text)


def write_case(folder, values=(-1, 2)):
    table = {"op": "relu", "dtype": "float32", "inputs": {"input": values}}
    (folder / "case.json").write_text(json.dumps(table))


@pytest.fixture(autouse=True)
def one_thread(monkeypatch):
    """Each script would otherwise spin up numpy's threads."""
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")


def test_the_id_of_a_merged_entry_still_reproduces_its_own_witness(command, tmp_path):
    status, printed = command("repro", "ort-quantized-sigmoid-tail")
    report = tmp_path / "conformance-report/repro/ort-quantized-sigmoid-tail/report.md"
    assert (status, "CONFIRMED" in printed) == (0, True), printed
    assert "quantized_sigmoid" in report.read_text("utf-8")


QUICK = (
    "torch",
    "ort-graph",
    "ort-dynamo",
    "ort-torchscript",
    "tvm-te",
    "tvm-graph",
    "openvino-graph",
)


@pytest.mark.parametrize(
    "backend",
    [pytest.param(b, marks=() if b in QUICK else pytest.mark.nightly) for b in REGISTRY.backends],
)
@pytest.mark.rotates
def test_an_entry_is_confirmed_by_a_script_that_needs_only_its_framework(
    backend, command, tmp_path, ledger
):
    name, rerouted, needs = ENTRIES[backend]
    status, printed = command("repro", name, *(["--backend", backend] if rerouted else []))
    assert status == 0, printed
    assert f" on {backend}" in printed
    folder = tmp_path / "conformance-report" / "repro" / name
    assert libraries(folder / "repro.py") == {"numpy", *needs}
    assert (folder / "model.onnx").exists() == REGISTRY.backends[backend].has_opset
    report = (folder / "report.md").read_text("utf-8")
    entry = next(entry for entry in ledger.entries if entry.id == name)
    assert (folder / "repro.py").read_text("utf-8") in report
    assert "\nDIVERGES: " in report
    assert f"At fault: {entry.component}." in report
    assert "## Workaround" in report
    assert report.partition("## Upstream\n\n")[2].strip().strip("<>") == entry.upstream
    assert prose(entry.cause) in report
    assert prose(entry.workaround) in report


def test_a_route_without_the_fault_is_not_confirmed(command, tmp_path):
    arguments = ("tvm-suppresses-at-the-threshold", "--backend", "ort-graph", "--out", "here")
    status, printed = command("repro", *arguments)
    assert status == 1
    assert "NOT CONFIRMED: the script does not show" in printed
    assert status_of(tmp_path / "here" / "repro.py") == 0


@pytest.mark.parametrize(
    ("op", "dtype", "backend", "message"),
    [
        ("bessel_i1e", "float32", "ort-torchscript", "special_i1e"),
        ("prelu", "float64", "ort-graph", "Could not find an implementation for PRelu"),
    ],
)
def test_a_failure_to_export_or_load_is_confirmed(
    op, dtype, backend, message, command, tmp_path, monkeypatch
):
    monkeypatch.setattr(Ledger, "gap", lambda *failure: None)  # As if nobody had recorded it.
    inputs = {"input": [[1, -2]]} | ({"weight": [2]} if op == "prelu" else {})
    (tmp_path / "c.json").write_text(json.dumps({"op": op, "dtype": dtype, "inputs": inputs}))
    status, output = command("repro", "c.json", "--backend", backend, "--opset=15")
    assert status == 0, output
    assert re.search(f"actual: .*{message}.*\\n *DIVERGES: an exception", output)


@pytest.mark.parametrize("symptom", FAULTS)
def test_a_script_fails_on_a_symptom_and_passes_once_it_is_fixed(symptom, command, tmp_path):
    write_kernel(tmp_path, FAULTS[symptom])
    write_case(tmp_path)
    limits = LIMITS.get(symptom, [])
    status, printed = command("repro", "case.json", "--backend", "mine.py", "--out", "out", *limits)
    assert status == 0, printed
    assert SYMPTOMS[symptom] in printed
    write_kernel(tmp_path, RIGHT)
    assert status_of(tmp_path / "out" / "repro.py") == 0


@pytest.mark.parametrize("code", ["raise SystemExit(1)", "this is not python", "pass"])
def test_an_exit_status_alone_confirms_nothing(code, tmp_path):
    (tmp_path / "repro.py").write_text(code)
    assert confirm(tmp_path / "repro.py", 600).state == "broke"


@pytest.mark.nightly
def test_a_finding_on_a_kernel_module_whatever_its_id_holds(command, tmp_path):
    write_kernel(tmp_path, "return np.where(input > 0, input, 0).astype(input.dtype)")
    selection = (
        "--backend",
        "mine.py",
        "--dtype",
        "bfloat16",
        "--profile",
        "quick",
        "--op",
        "relu",
    )
    assert opconform("run", *selection, "-n", "0", cwd=tmp_path).returncode == 1
    results = json.loads((tmp_path / "conformance-report" / "results.json").read_text())
    finding = results["findings"][0]
    assert command("repro", finding["id"])[0] == 0
    script = tmp_path / "conformance-report" / "repro" / finding["id"] / "repro.py"
    assert libraries(script) == {"numpy", "ml_dtypes"}

    status, printed = command("repro", finding["id"][:-1])
    assert status == 2
    assert finding["id"] in printed

    finding["id"] = "../../outside"
    (tmp_path / "other.json").write_text(json.dumps(results))
    assert command("repro", "../../outside", "--results", "other.json")[0] == 0
    assert {path.parents[1] for path in tmp_path.rglob("repro.py")} == {script.parents[1]}


def test_an_entry_of_the_users_stays_text_and_only_its_own_fault_confirms_it(command, tmp_path):
    write_kernel(tmp_path, FAULTS["exception"])
    text = json.dumps('"""\nraise SystemExit(7)\n# <script> [a](b) ``` coding: utf-7')
    fields = ("title", "component", "cause", "workaround", "upstream")
    (tmp_path / "own.toml").write_text(
        '[[divergence]]\nid = "own"\nkind = "bug"\nops = ["relu"]\nbackends = ["mine"]\n'
        'symptoms = ["exception"]\nwitness.backend = "mine"\n'
        'witness.case = { op = "relu", dtype = "float32", inputs = { input = [1] } }\n'
        + "".join(f"{field} = {text}\n" for field in fields)
    )
    status, printed = command("repro", "own", "--ledger", "own.toml", "--out", "out")
    assert status == 0, printed
    report = (tmp_path / "out" / "report.md").read_text("utf-8")
    outside_fences = re.sub(r"^(`{3,})\w*\n.*?^\1$", "", report, flags=re.M | re.S)
    assert outside_fences.count(r"\# \<script\> \[a\](b) \`\`\`") == len(fields)
    assert "<script>" not in outside_fences
    assert "<b>" not in outside_fences

    write_kernel(tmp_path, "raise OSError")
    assert status_of(tmp_path / "out" / "repro.py") == 2

    write_kernel(tmp_path, FAULTS["value"])
    status, printed = command("repro", "own", "--ledger", "own.toml", "--out", "out")
    assert status == 1
    assert "another divergence instead (value)" in printed


def test_large_inputs_and_their_layout_reach_the_kernel(command, tmp_path):
    write_kernel(tmp_path, "return np.maximum(input.ravel('K').reshape(input.shape), 0)")
    write_case(tmp_path, {"values": list(range(200)), "shape": [10, 20], "layout": "transposed"})
    assert command("repro", "case.json", "--backend", "mine.py", "--out", "out")[0] == 0
    with np.load(tmp_path / "out" / "data.npz", allow_pickle=False) as data:
        assert data["input"].ravel().tolist() == list(range(200))


def test_a_runtime_module_at_fault_gets_the_model_alone(command, tmp_path):
    text = "def load_onnx(model):\n    return lambda inputs: [inputs['input']]\n"
    (tmp_path / "theirs.py").write_text(text)
    write_case(tmp_path)
    status, printed = command("repro", "case.json", "--backend", "theirs.py:graph", "--out", "out")
    assert status == 0, printed
    assert "At fault: theirs-graph, since onnxruntime runs the same graph correctly" in printed
    assert libraries(tmp_path / "out" / "repro.py") == {"numpy", "onnx"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ort-mean-of-nothing"], "ort-mean-of-nothing-is-zero"),
        (["anything", "--results", "absent.json"], "absent.json"),
        (["anything", "--results", "case.json"], "not a results file"),
        (["case.json"], "needs --backend"),
        (["case.json", "--backend", "ort"], "one backend"),
        (["case.json", "--backend", "ort-graph", "--opset", "13-14"], "one opset"),
        (["case.json", "--backend", "torch", "--opset", "13"], "applies to ONNX backends"),
        (["case.json", "--backend", "ort-graph", "--out", "case.json"], "cannot write"),
        (["dynamo-drops-a-small-epsilon", "--backend", "ort-graph"], "cannot run this input"),
    ],
)
def test_bad_input(arguments, message, command, tmp_path):
    write_case(tmp_path)
    status, printed = command("repro", *arguments)
    assert status == 2
    assert message in printed


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("size", [0, 5, 64, 65])
def test_literals_keep_every_bit(dtype, size):
    dtype = rounded(0, dtype).dtype
    random = np.frombuffer(np.random.default_rng(size).bytes(size * dtype.itemsize), dtype)
    special = rounded([-0.0, np.inf, np.nan], dtype.name)
    for array in (random, special, -special, np.repeat(special[:1], size), special[0, ...]):
        literals = Literals()
        code = literals.of(array, "x")
        names = {"np": np, "ml_dtypes": ml_dtypes, "inf": np.inf, "nan": np.nan}
        again = eval(code, names | {"DATA": np.load(io.BytesIO(literals.archive()))})
        assert (again.dtype, again.shape, again.tobytes()) == (dtype, array.shape, array.tobytes())


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("op", ["sigmoid", "exp", "exp_grad"])
def test_bands_accept_what_the_judge_accepts(op, dtype):
    x = [-np.inf, -800, -90, -12, -1e-40, 0, 0.3, 11.09, 88.7, 800, np.inf, np.nan]
    given = {"grad_output": [0, 2] * 6} if op == "exp_grad" else {}
    truth = Truth.of(case(op, dtype, input=x, **given))
    bands, true = accepted.bands(truth, 0, None), truth.answers[0].value
    steps = 1 + np.finfo(dtype).eps * np.arange(-40, 41, dtype=np.float64)
    results = [*(true * step for step in steps), *np.outer([0, np.nan, np.inf, -np.inf], [1] * 12)]
    for result in (rounded(each, dtype) for each in results):
        conforms = judge(truth, Outcome((result,))).measured[0].conforms
        wide = result.astype(np.float64)
        close = [np.isclose(wide, b.value, rtol=0, atol=b.bound, equal_nan=True) for b in bands]
        accepts = np.any(close, axis=0)
        assert accepts[conforms].all()
        # Rounding the true value to float64 can admit its neighbour too.
        assert dtype == "float64" or (accepts == conforms).all()


def test_selections_are_every_right_answer():
    boxes = [[0, 0, 2, 2], [0, 0, 2, 2], [5, 5, 6, 6]]
    tied = Truth.of(case("nms", attrs={"iou_threshold": 0.5}, boxes=boxes, scores=[1, 1, 3]))
    assert [each.tolist() for each in accepted.selections(tied, 0)] == [[2, 0], [2, 1]]
    many = case("nms", attrs={"iou_threshold": 0.5}, boxes=boxes * 5, scores=list(range(15)))
    assert accepted.selections(Truth.of(many), 0) is None


@pytest.mark.parametrize("framework", ["pytorch", "te"])
def test_every_form_is_inlined_with_all_that_it_needs(framework):
    def globals_of(table):
        used = {s.get_name() for s in table.get_symbols() if s.is_global() and s.is_referenced()}
        return used.union(*map(globals_of, table.get_children()))

    for op in CATALOGUE.ops:
        inliner, home = Inliner(), CATALOGUE.ops[op].forms.get(framework, "")
        if not home.startswith("conformance."):  # Not written, or the library's own.
            continue
        code = inliner.take(home, op)
        table = symtable.symtable("\n".join([*inliner.imports, code]), op, "exec")
        bound = {s.get_name() for s in table.get_symbols() if s.is_assigned() or s.is_imported()}
        assert op in bound
        assert globals_of(table) <= bound | set(dir(builtins))
        assert not any("conformance" in line or "reference" in line for line in inliner.imports)
