"""Users' kernel modules and runtime modules."""

import json
import shlex
import textwrap

import pytest

from tests.helpers import ROOT, opconform, settings, strict_json

pytestmark = pytest.mark.slow

SMALL = ("--dtype", "float32", "--examples", "24", "-n", "0")
NEG = {"op": "neg", "dtype": "float32", "inputs": {"input": [1, 2]}}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    (folder / "case.json").write_text(json.dumps(NEG))


def test_the_example_kernels_pass_without_any_framework(tmp_path):
    poisoned = ("torch", "onnxruntime", "tvm", "onnx")
    write(tmp_path, {f"site/{name}.py": "import os; os._exit(9)" for name in poisoned})
    module, env = ROOT / "examples/my_kernels.py", {"PYTHONPATH": f"{tmp_path}/site:{ROOT}"}
    done = opconform("run", "--backend", module, "--profile", "quick", cwd=tmp_path, env=env)
    assert done.returncode == 0, done.stdout + done.stderr
    cells = strict_json(tmp_path / "conformance-report/results.json")["cells"]
    assert {(c["op"], c["backend"]) for c in cells if c["cases"]} == {
        ("kl_div", "my_kernels"),
        ("sigmoid", "my_kernels"),
    }
    assert {c["op"] for c in cells} == {"kl_div", "sigmoid"}
    assert any("log_target is not written" in g["message"] for c in cells for g in c["gaps"])


def test_the_example_runtime_has_a_real_fault_below_opset_16(tmp_path):
    module = f"{ROOT}/examples/onnx_reference.py:graph"
    selection = ("--op", "roi_align", "--opset", "10,16", "--dtype", "float32", "--examples", "3")
    done = opconform("run", "--backend", module, *selection, "-n", "0", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    results = strict_json(tmp_path / "conformance-report/results.json")
    (wrong,) = (f for f in results["findings"] if f["symptom"] == "value" and not f["entry"])
    assert (wrong["backend"], wrong["opsets"]) == ("onnx_reference-graph", [10])


def test_a_runtime_is_checked_on_every_source_and_the_exporters_faults_stay_known(
    command, tmp_path
):
    case = {"op": "bce_with_logits", "dtype": "float32", "inputs": {"input": [20], "target": [0]}}
    (tmp_path / "bce.json").write_text(json.dumps(case))
    module = ROOT / "examples/onnx_reference.py"
    status, output = command("replay", "bce.json", "--backend", module, "--json")
    assert {row["backend"]: row["status"] for row in json.loads(output)} == {
        "onnx_reference-dynamo": "pass",
        "onnx_reference-torchscript": "known",
        "onnx_reference-graph": "unsupported",
    }
    assert status == 0


def test_a_failure_replays_and_its_draft_makes_it_known(tmp_path):
    write(tmp_path, {"it's [here]/k.py": "def relu(input): return (input > 0) * input"})
    arguments = ("run", "--backend", "it's [here]/k.py", *SMALL, "--examples", "96")
    done = opconform(*arguments, cwd=tmp_path)
    assert done.returncode == 1
    replay = next(line for line in done.stdout.splitlines() if "opconform replay" in line)
    assert opconform(*shlex.split(replay)[1:], cwd=tmp_path).returncode == 1
    (draft,) = (tmp_path / "conformance-report/drafts").iterdir()
    entry = draft.read_text()
    (tmp_path / "ours.toml").write_text(entry, "utf-16")
    again = opconform(*arguments, "--ledger", "ours.toml", "--strict-ledger", cwd=tmp_path)
    assert again.returncode == 0, again.stdout + again.stderr
    results = strict_json(tmp_path / "conformance-report/results.json")
    assert [(k["id"][:-5], k["witness"]) for k in results["ledger"]] == [
        ("k-relu-nan", "confirmed")
    ]


@pytest.mark.parametrize(
    ("backend", "files"),
    [
        ("k/mine.py", {"k/mine.py": "from reference import neg", "k/reference.py": "NEG"}),
        ("k/mine.py", {"k/mine.py": "from conformance import neg", "k/conformance.py": "NEG"}),
        ("k/mine.py", {"k/mine.py": "from .a import neg", "k/a.py": "NEG", "k/__init__.py": ""}),
        ("reference.py", {"reference.py": "NEG"}),
        ("random.py", {"random.py": "NEG"}),
        ("a,b.py", {"a,b.py": "NEG"}),
        ("mine", {"mine.py": "NEG"}),
        ("k.mine", {"k/mine.py": "NEG"}),
        ("k/", {"k/__init__.py": "NEG"}),
        (
            "mine.py",
            {"mine.py": "from numpy import exp, size\ndef neg(**named): return -named['input']"},
        ),
    ],
)
def test_ways_to_name_a_module_and_to_import_its_neighbours(backend, files, command, tmp_path):
    write(
        tmp_path, {k: v.replace("NEG", "def neg(input): return -input") for k, v in files.items()}
    )
    status, output = command("replay", "case.json", "--backend", backend, "--json")
    assert status == 0, output
    assert json.loads(output)[0]["actual"] == [-1, -2]
    assert not list(tmp_path.rglob("__pycache__"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_module_as_windows_saves_it(encoding, command, tmp_path):
    write(tmp_path, {})
    (tmp_path / "k.py").write_bytes("def neg(input):\r\n    return -input\r\n".encode(encoding))
    assert command("replay", "case.json", "--backend", "k.py")[0] == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def neg(input:\n", "SyntaxError: '(' was never closed (k.py, line 1)"),
        ("\nimport absent", "No module named 'absent' (k.py, line 2)"),
        ("raise SystemExit(0)", "cannot be imported: SystemExit"),
        ("import os; os.abort()", "cannot be imported: the process was killed by SIGABRT"),
        ("x = 1", "no kernel named after an op"),
        ("def sigmod(input): ...", "sigmod is not an op, and is left out. Did you mean sigmoid?"),
        ("def loadOnnx(model): ...", "Did you mean load_onnx?"),
        ("def kl_div(input, target): ...", "kl_div(input, target, reduction, log_target)"),
        ("def relu(x): ...", "as relu(input)"),
    ],
)
def test_a_module_that_cannot_be_used_exits_2(source, message, command, tmp_path):
    (tmp_path / "k.py").write_text(source)
    status, output = command("run", "--backend", "k.py")
    assert (status, output[:17]) == (2, "opconform: k.py: ")
    assert message in output
    assert len(output.splitlines()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backend kernel.py", "kernel.py: no such file. Did you mean kernels.py?"),
        ("--backend kernels.py --op exp", "has no kernel for exp"),
        ("--backend kernels.py:graph", "has no load_onnx"),
        ("--backend kernels.py,other/kernels.py", "two backends are named kernels"),
        ("--backend other/torch.py", "rename the file"),
        ("--backend onnxruntime", "Did you mean ort"),
    ],
)
def test_a_mistake_in_naming_a_module_exits_2(arguments, message, command, tmp_path):
    names = ("kernels.py", "other/kernels.py", "other/torch.py")
    write(tmp_path, dict.fromkeys(names, "def neg(input): return -input"))
    status, output = command("run", *arguments.split())
    assert status == 2
    assert message in output


def test_near_misses_beside_a_kernel_get_notes(tmp_path):
    source = """
        def neg(input): ...
        def sigmoid(x): ...
        def kl_divergence(input, target, reduction, log_target): ...
        def quantile(x): ...
    """
    write(tmp_path, {"k.py": source})
    found = settings(backend=str(tmp_path / "k.py"))
    assert found.ops == ("neg",)
    assert [note.partition(": ")[2] for note in found.notes] == [
        "sigmoid is left out: it is called by keyword, as sigmoid(input).",
        "kl_divergence is not an op, and is left out. Did you mean kl_div?",
    ]


@pytest.mark.parametrize(
    ("body", "status", "detail"),
    [
        ("return None", "fail", "NoneType instead of an array"),
        ("return -input.astype(object)", "fail", "an array of object"),
        ("return -input.astype(float)", "fail", "float64 instead of float32"),
        ("return np.broadcast_to(input[0], (10**6, 10**6))", "fail", "far larger"),
        ("return np.negative(input, out=input)", "fail", "input was changed"),
        ("return -input, input", "fail", "2 outputs instead of 1"),
        ("return 1 / 0", "fail", "ZeroDivisionError: division by zero (k.py, line 2)"),
        ("raise NotImplementedError", "unsupported", "declined"),
        ("print('noise'); return [-input]", "pass", ""),
    ],
)
def test_what_a_kernel_may_return(body, status, detail, command, tmp_path):
    write(tmp_path, {"k.py": f"import numpy as np\ndef neg(input): {body}"})
    (row,) = json.loads(command("replay", "case.json", "--backend", "k.py", "--json")[1])
    assert row["status"] == status
    assert detail in row["detail"]


L1_LOSS = {"op": "l1_loss", "dtype": "float32", "inputs": {"input": [1], "target": [3]}}


@pytest.mark.parametrize(
    ("parameters", "status"),
    [("reduction", "unsupported"), ("reduction, weight", "fail"), ("**named", "fail")],
)
def test_an_optional_input_goes_only_to_a_kernel_that_takes_it(
    parameters, status, command, tmp_path
):
    kernel = f"def l1_loss(input, target, {parameters}): return abs(input - target).mean()"
    write(tmp_path, {"k.py": kernel})

    def replayed(**more):
        case = L1_LOSS | {"inputs": L1_LOSS["inputs"] | more, "attrs": {"reduction": "sum"}}
        (tmp_path / "case.json").write_text(json.dumps(case))
        return json.loads(command("replay", "case.json", "--backend", "k.py", "--json")[1])[0]

    assert (replayed()["status"], replayed(weight=[2])["status"]) == ("pass", status)


def test_a_script_leaves_out_an_input_that_the_kernel_does_not_take(command, tmp_path):
    write(tmp_path, {"k.py": "def l1_loss(input, target, reduction): return input.mean()"})
    (tmp_path / "case.json").write_text(json.dumps(L1_LOSS))
    status, output = command("repro", "case.json", "--backend", "k.py")
    assert (status, "CONFIRMED: the script shows" in output) == (0, True), output


def test_a_kernel_that_lacks_an_attribute_is_refused(command, tmp_path):
    write(tmp_path, {"k.py": "def l1_loss(input, target, weight): ..."})
    status, output = command("run", "--backend", "k.py")
    assert (status, "as l1_loss(input, target, weight, reduction)" in output) == (2, True)


ENTROPY = """
    import numpy as np
    import reference

    def cross_entropy(input, target, weight, **attrs):
        if target.dtype.kind == "f":
            {}
        return np.asarray(reference.cross_entropy(input, target, weight, **attrs), input.dtype)
"""
KL_DIV = """
    import numpy as np
    import reference

    def kl_div(input, target, reduction, log_target):
        total = reference.kl_div(input, target, reduction="sum", log_target=log_target)
        return np.asarray({}, input.dtype)
"""
SOFT = {"op": "cross_entropy", "inputs": {"input": [[1, 3]], "target": [[0.25, 0.75]]}}
SHARED = {"op": "kl_div", "inputs": {"input": [[-1, -3], [-2, -1]], "target": [0.25, 0.75]}}


@pytest.mark.parametrize(
    ("module", "case", "status"),
    [
        (ENTROPY.format("pass"), SOFT, "pass"),
        (ENTROPY.format("raise NotImplementedError"), SOFT, "unsupported"),
        (ENTROPY.format("raise TypeError"), SOFT, "fail"),
        (ENTROPY.format("target = 2 * target"), SOFT, "fail"),
        (ENTROPY.format("target = target.argmax(1)"), SOFT, "fail"),
        (KL_DIV.format("total / input.size"), SHARED, "pass"),
        (KL_DIV.format("total / target.size"), SHARED, "fail"),
        (KL_DIV.format("total / input.size * 1.01"), SHARED, "fail"),
    ],
    ids=range(8),
)
def test_a_form_is_judged_unless_the_kernel_declines_it(module, case, status, command, tmp_path):
    write(tmp_path, {"mine.py": module, "later.json": json.dumps(case | {"dtype": "float32"})})
    _, output = command("replay", "later.json", "--backend", "mine.py")
    (line,) = (line for line in output.splitlines() if line.lstrip().startswith("mine"))
    assert status in line.lower(), output


DECLINING = """
    import numpy as np

    def relu(input):
        return np.maximum(input, np.zeros_like(input))

    def neg(input):
        if {}:
            raise NotImplementedError("not this one")
        return -input
"""


@pytest.mark.parametrize(
    ("declines", "status"),
    [
        ("input.size", 4),
        ("input.size > 1", 4),
        ("input.ndim", 4),
        ("input.any()", 4),
        ("True", 4),
        ("not input.flags.c_contiguous", 0),
        ("input.ndim != 2", 0),
    ],
)
@pytest.mark.rotates
def test_an_op_that_is_mostly_declined_is_not_checked(declines, status, tmp_path):
    write(tmp_path, {"k.py": DECLINING.format(declines)})
    done = opconform("run", "--backend", "k.py", "--dtype", "float32", "-n", "0", cwd=tmp_path)
    assert done.returncode == status, done.stdout + done.stderr
    cells = strict_json(tmp_path / "conformance-report/results.json")["cells"]
    count, headline = sum(cell["declined"] for cell in cells), done.stdout.splitlines()[-1]
    assert f"{count:,} declined" in done.stdout
    assert "Declined by neg: not this one" in done.stdout
    assert ("neg on k" in headline) == bool(status) == headline.startswith("NOT CHECKED")
    assert headline in (tmp_path / "conformance-report/index.html").read_text("utf-8")


def test_shards_leave_that_to_their_report_and_pytest_does_not_pass(command, tmp_path):
    write(tmp_path, {"k.py": DECLINING.format("input.size")})
    options = (f"--backend={tmp_path}/k.py", *SMALL[:4], "--profile=quick")
    for number in (1, 2):
        done = opconform("run", *options, f"--shard={number}/2", f"--out={number}", cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr
    assert command("report", "1", "2", "--out", "both")[0] == 4
    done = opconform(*options, f"--out={tmp_path}/o", cwd=ROOT, module="pytest")
    assert (done.returncode, "NOT CHECKED" in done.stdout) == (4, True), done.stdout
