"""A user's decorated formulas, as ops."""

import html
import itertools
import json
import re
import shlex
import subprocess
import sys

import pytest
import torch

import opconform as package
from conformance.backends import keys
from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.backends.user.formula_files import declared_in
from conformance.files.results import read_results
from conformance.kernels.ops.loading import ops_in
from conformance.planning import plan
from conformance.planning.items import cases_of
from reference.numerics import Precision
from tests.helpers import ROOT, clean_environment, opconform, settings

HEAD = "import torch, opconform\nR = torch.randn\n"
SOUND = "@opconform.op(examples=(R(2, 3),), axes=('a b',))\ndef twice(x): return 2 * x\n"
MANY = """
@opconform.op(examples=(torch.rand(4, 3).half(), 0.5), axes=("a b",))
def logged(x, eps): return torch.log(x * x * x + eps)

@opconform.op(examples=(R(9, 4), torch.tensor([8, 0]), R(()).double()), axes=("v d", "n", ""))
def rows(table, at, scale): return table[at] * scale

@opconform.op(examples=(R(5, 4),), axes=("n d",))
def pairs(x): return (x @ x.T).sum(0)

@opconform.op(examples=(R(4),))
def noisy(x): return torch.rand_like(x)
"""
# TorchScript's tracer takes the width for a constant.
SCALED = """
import math
from helper import SHIFT
W = R(())

@opconform.op(examples=(R(2, 3), 2), axes=("a b",))
def model(x, times): return x / math.sqrt(x.shape[-1]) * W * times + SHIFT

@opconform.op(examples=(R(2, 3),), axes=("a b",))
def running(x): return torch.cummax(x.long(), -1)[0]
"""


def written(folder, text, name="ops.py"):
    (folder / name).write_text(HEAD + text)
    return str(folder / name)


def statuses(folder):
    return {c.op: c.status for c in read_results(folder / "conformance-report").cells}


def test_the_function_stays_as_it_was():
    def twice(x):
        return 2 * x

    x = torch.ones(3)
    assert package.op(examples=(x,))(twice) is twice
    package.assert_conforms(twice, x + x, x)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("def (", "SyntaxError"),
        ("import no_such_module", "No module named 'no_such_module' (ops.py, line 3)"),
        ("raise SystemExit(0)", "cannot be imported"),
        ("def plain(x): return x", "has no function under @opconform.op"),
        ("@opconform.op\ndef bare(x): return x", "write @opconform.op(examples="),
        (SOUND.replace("twice", "Sigmoid"), "the catalogue also has an op named Sigmoid"),
        (SOUND * 2, "two formulas are named twice"),
        (SOUND.replace("a b", "a"), "must name each of the 2 axes of 'x'"),
        (SOUND.replace("(x)", "(x, y)"), "missing a required argument: 'y'"),
        (SOUND.replace("2 * x", "x @ x"), "fails on the examples"),
        (SOUND.replace("2 * x", "torch.linalg.svdvals(x)"), "which has no rule"),
        (SOUND.replace("2 * x", "3"), "must return a tensor"),
        (SOUND.replace("2 * x", "x * torch.nan"), "undefined on every input"),
        ("opconform.op((R(2),))(lambda x: x)", "write it with def"),
    ],
)
def test_a_bad_file_gets_one_message(command, tmp_path, text, said):
    written(tmp_path, text)
    status, printed = command("list", "--op", "ops.py")
    assert (status, printed.count("\n")) == (2, 1)
    assert printed.startswith("opconform: ops.py: ")
    assert said in printed


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_and_paths_as_people_have_them(command, tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "my ops, 2.py").write_text(HEAD + SOUND, encoding, newline="\r\n")
    listed = command("list", "ops", "--op=~/my ops, 2.py:twice", "--op=neg")
    assert listed == (0, "Ops\n  twice(x)\n  neg(input)\n")
    assert "no such file" in command("list", "--op=absent.py")[1]
    assert "Did you mean twice?" in command("list", "--op=my ops, 2.py:twic")[1]


def test_two_files_cannot_share_a_name(command, tmp_path):
    both = ",".join(written(tmp_path, SOUND, name) for name in ("a.py", "b.py"))
    assert "a.py also has an op named twice" in command("list", "--op", both)[1]


def test_its_cases_come_in_every_layout_that_the_formula_takes(tmp_path):
    flat = "@opconform.op(examples=(R(2, 3),), axes=('a b',))\ndef flat(x): return 2 * x.view(-1)\n"
    ops = ops_in(written(tmp_path, SOUND + flat))
    cases = {
        name: [
            case for case, _ in itertools.islice(op.origin.samples("float32", None, 0, False), 200)
        ]
        for name, op in ops.items()
    }
    layouts = {case.layouts.get("x") for case in cases["twice"]}
    assert layouts == {None, "strided", "transposed", "offset", "broadcast"}
    for case in cases["flat"]:
        assert torch.from_numpy(case.arrays()["x"]).view(-1).numel() == case.inputs["x"].size


def test_its_cases_keep_to_its_sizes(tmp_path):
    text = SOUND.replace("('a b',)", "('a b',), sizes={'b': range(3, 100, 3)}")
    op = ops_in(written(tmp_path, text))["twice"]
    samples = itertools.islice(op.origin.samples("float32", None, 0, False), 30)
    lengths = {operands.inputs["x"].shape[1] for operands, _ in samples}
    assert {3} < lengths <= set(range(3, 100, 3))
    with pytest.raises(ValueError, match="do not let b be 4"):
        op.definition.answers(Precision.of("float32"), x=torch.ones(2, 4).numpy())


def test_dtypes_and_cases(tmp_path):
    file = written(tmp_path, MANY)
    chosen = settings(op=f"{file}:logged,{file}:rows,{file}:pairs", backend="torch", examples=20)
    ops = chosen.catalogue.ops
    assert ops["logged"].dtypes == ("float16", "float32", "float64", "bfloat16")
    assert ops["logged"].definition.attributes == {"eps": 0.5}
    assert ops["rows"].dtypes == ("float32",)
    for job in (job for job in plan.jobs(chosen) if job.variant.dtype == job.variant.op.dtypes[0]):
        cases = list(cases_of(job, 0))
        assert len(cases) == 20 or (cases and job.stretched)
        for case in cases:
            case.answers()  # Raises outside the domain.
            assert case.op.name != "pairs" or len(case.inputs["x"]) <= 1024
            assert case.op.name != "rows" or case.inputs["scale"].dtype == "float64"
        again, other = (
            [case.digest() for case in itertools.islice(cases_of(job, seed), 3)] for seed in (0, 1)
        )
        assert [case.digest() for case in cases[:3]] == again != other


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"inputs": {"x": [1]}}, "x has shape [1]"),
        ({"inputs": {"x": [[-9]]}}, "overflows or is undefined"),
        ({"attrs": {"eps": 1}}, "eps is fixed at 0.5"),
    ],
)
def test_a_case_outside_the_domain_is_refused(command, tmp_path, changes, said):
    case = {"op": "logged", "dtype": "float32", "inputs": {"x": [[1]]}} | changes
    (tmp_path / "case.json").write_text(json.dumps(case))
    status, printed = command("replay", "case.json", f"--op={written(tmp_path, MANY)}:logged")
    assert (status, said in printed) == (2, True), printed


def test_an_edited_helper_changes_the_key(tmp_path):
    """Even if the result on the examples stays the same."""
    file = written(
        tmp_path, "from limits import MOST\n" + SOUND.replace("2 * x", "x.clamp(max=MOST)")
    )

    def key(most):
        (tmp_path / "limits.py").write_text(f"MOST = {most}")
        ops_in.cache_clear()
        declared_in.cache_clear()
        job = plan.jobs(settings(op=file, backend="torch"))[0]
        backend = REGISTRY.backends["ort-dynamo"]
        return keys.model_key(Program(job.variant, backend.at()).blueprint(), backend.source)

    assert key(50) == key(50) != key(60)


def test_a_plain_run_leaves_pytorch_to_its_workers():
    code = (
        "import sys, conformance.cli.run; from tests.helpers import settings; "
        "settings(op='neg', backend='torch').ledger(); sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


@pytest.mark.slow
def test_a_known_fault_of_a_step_explains_only_that_step(command, tmp_path):
    (tmp_path / "wrong.py").write_text(
        "import numpy as np\n"
        "def swiglu(gate, up): return gate * up * (np.tanh(gate / 2) / 2 + 0.5)\n"
        "def scaled_rms_norm(x, weight, eps): return x * weight\n"
    )
    (tmp_path / "ledger.toml").write_text(
        '[[divergence]]\nid = "coarse"\ntitle = ""\ncomponent = ""\nkind = "accuracy"\ncause = ""\n'
        'workaround = ""\nops = ["sigmoid"]\nbackends = ["wrong"]\nsymptoms = ["value"]\n'
        'in_formulas = [{ is = "coarse_step", step = "sigmoid", roundings = 4, below = 0.12 }]\n'
        'witness.backend = "wrong"\n'
        'witness.case = { op = "sigmoid", dtype = "float32", inputs = { input = [-18] } }\n'
    )
    options = (f"--op={ROOT}/examples/my_ops.py", "--backend=wrong.py", "--ledger=ledger.toml")
    for op, inputs, status in [
        ("swiglu", {"gate": [[-20]], "up": [[1]]}, "known"),
        ("scaled_rms_norm", {"x": [[-20]], "weight": [1]}, "fail"),
    ]:
        case = {"op": op, "dtype": "float32", "inputs": inputs}
        (tmp_path / "case.json").write_text(json.dumps(case))
        assert (
            json.loads(command("replay", "case.json", "--json", *options)[1])[0]["status"] == status
        )


@pytest.mark.slow
def test_an_inaccurate_result_has_a_script(command, tmp_path):
    written(tmp_path, SOUND.replace("twice", "total").replace("2 * x", "x.sum(-1)"))
    kernel = "def total(x): return (x.astype(float).sum(-1) * {}).astype(x.dtype)"
    (tmp_path / "biased.py").write_text(kernel.format(1.0001))
    values = torch.rand(1, 4000, generator=torch.Generator().manual_seed(0)).tolist()
    case = {"op": "total", "dtype": "float32", "inputs": {"x": values}}
    (tmp_path / "case.json").write_text(json.dumps(case))
    status, printed = command("repro", "case.json", "--op=ops.py", "--backend=biased.py", "--out=o")
    assert (status, "far less accurate" in printed) == (0, True), printed
    (tmp_path / "biased.py").write_text(kernel.format(1))
    assert subprocess.run([sys.executable, "-B", "o/repro.py"]).returncode == 0


@pytest.mark.slow
@pytest.mark.rotates
def test_the_example_passes_under_pytest_in_two_processes(tmp_path):
    options = ("--op=examples/my_ops.py", "--backend=torch", "--examples=4", "-n2")
    done = opconform(*options, f"--out={tmp_path}/conformance-report", cwd=ROOT, module="pytest")
    assert done.returncode == 0, done.stdout
    assert statuses(tmp_path) == {"swiglu": "pass", "scaled_rms_norm": "pass"}


@pytest.mark.slow
def test_a_finding_from_the_run_to_its_script(command, tmp_path):
    def run(*arguments, folder=""):
        cache = {"OPCONFORM_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}
        return opconform(*arguments, cwd=tmp_path / folder, env=cache)

    written(tmp_path, SCALED, "my ops.py")
    (tmp_path / "helper.py").write_text("SHIFT = 0.5  # ''' \\")
    selection = ("--backend=ort-torchscript", "--dtype=float32", "--opset=18", "--examples=6")
    done = run("run", "--op", "my ops.py", *selection)
    assert done.returncode == 1, done.stdout + done.stderr
    assert statuses(tmp_path) == {"model": "fail", "running": "unsupported"}

    replay = shlex.split(re.findall(r"opconform (replay .*)", done.stdout)[0])
    assert run(*replay).returncode == 1
    assert "pass --op FILE.py" in command(*replay[:2])[1]
    page = (tmp_path / "conformance-report/index.html").read_text()
    shown = re.sub("<.*?>", "", re.findall(r"opconform (repro model.*?)</pre>", page)[0])
    repro = shlex.split(html.unescape(shown))
    assert "pass --op FILE.py" in command(*repro[:2])[1]
    assert "\nCONFIRMED" in run(*repro, "--out=../out", folder="conformance-report").stdout

    (draft,) = (tmp_path / "conformance-report/drafts").iterdir()
    assert run("run", "--op", "my ops.py:model", *selection, "--ledger", draft).returncode == 0

    for name in ("my ops.py", "helper.py"):
        (tmp_path / name).unlink()
    script = subprocess.run(
        [sys.executable, "out/repro.py"], cwd=tmp_path, env=clean_environment(), capture_output=True
    )
    assert (script.returncode, b"DIVERGES" in script.stdout) == (1, True)


WRITING = """
@opconform.op(examples=(R(2, 3), R(2, 3)), axes=("a b", "a b"))
def residual(r, x):
    r.add_(x)
    return {"twice": r * 2, "nothing": None, "half": r / 2}

@opconform.op(examples=(R(2, 3), R(2, 3)), axes=("a b", "a b"))
def accumulate(r, x): r.add_(x)
"""
WRITERS = """
def residual(r, x):
    r += x
    found = {{"half": r / 2, "twice": r * 2, "nothing": None}}
    {}
    return found

def accumulate(r, x):
    {}
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "status"),
    [(("pass", "r += x"), "pass"), (("r[...] = 777", "r = r + x"), "fail")],
    ids=["right", "wrong"],
)
@pytest.mark.rotates
def test_what_a_formula_writes_is_an_output_of_its_op(lines, status, command, tmp_path):
    written(tmp_path, WRITING)
    (tmp_path / "k.py").write_text(WRITERS.format(*lines))
    options = ("--op=ops.py", "--dtype=float32", "--examples=40", "--opset=18", "-n0")
    done = opconform("run", "--backend=k.py,torch,ort-dynamo", *options, cwd=tmp_path)
    results = read_results(tmp_path / "conformance-report")
    assert {(cell.backend, cell.status) for cell in results.cells} == {
        ("k", status),
        ("torch", "pass"),
        ("ort-dynamo", "pass"),
    }, done.stdout
    for finding in results.new:
        case = f"conformance-report/{finding.smallest.file}"
        assert (
            "\nCONFIRMED" in command("repro", case, "--op=ops.py", "--backend=k.py", "--out=o")[1]
        )
        (tmp_path / "k.py").write_text(WRITERS.format("pass", "r += x"))
        assert subprocess.run([sys.executable, "-B", "o/repro.py"]).returncode == 0
        (tmp_path / "k.py").write_text(WRITERS.format(*lines))
