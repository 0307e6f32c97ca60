"""Whatever a backend does, the run goes on; and whatever stops the run, its report is whole."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import psutil
import pytest

from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import KERNEL_MODULE
from conformance.core.variant import Variant
from conformance.ops import CATALOGUE
from conformance.workers.limits import Limits
from conformance.workers.pool import Batch, Pool
from tests.helpers import ROOT, case, clean_environment, opconform, strict_json

pytestmark = pytest.mark.slow

# Each op meets its end in another way, once an input is large; ones_like is sound.
FATAL = """
import ctypes, os, time
import numpy as np

def ones_like(input):
    return np.ones_like(input)

def neg(input):
    return ctypes.string_at(0) if (input > 5).any() else -input

def relu(input):
    return os.abort() if (input > 5).any() else np.maximum(input, 0)

def size(input, dim):
    return os._exit(0)

def exp(input):
    time.sleep(1000)

def sigmoid(input):
    kept = []
    while True:
        kept.append(np.ones(1 << 20))
"""
ORT = ("run", "--op", "relu", "--backend", "ort-graph", "--profile", "quick", "-n", "0")


def test_each_fatal_fault_becomes_a_finding_and_the_run_goes_on(tmp_path):
    (tmp_path / "k.py").write_text(FATAL)
    limits = ("--case-timeout", "3", "--memory-limit", "0.1", "--dtype", "float32")
    done = opconform("run", "--backend", "k.py", *limits, "--profile=quick", "-n0", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    results = strict_json(tmp_path / "conformance-report/results.json")
    found = {finding["op"]: finding for finding in results["findings"]}
    assert {op: finding["symptom"] for op, finding in found.items()} == {
        **dict.fromkeys(("neg", "relu", "size"), "crash"),
        "exp": "timeout",
        "sigmoid": "memory",
    }
    for op, how in {"neg": "SIGSEGV", "relu": "SIGABRT", "size": "exited with 0"}.items():
        assert how in found[op]["smallest"]["detail"]
    cells = {cell["op"]: cell for cell in results["cells"]}
    assert cells["ones_like"]["status"] == "pass"
    assert cells["neg"]["cases"] > cells["neg"]["failed"]
    case = tmp_path / "conformance-report" / found["neg"]["smallest"]["file"]
    assert "SIGSEGV" in opconform("replay", case, "--backend", "k.py", cwd=tmp_path).stdout


def test_an_op_that_has_overrun_gets_lower_limits_once():
    lowered = Limits(60, 800).after("timeout").after("memory").after("crash")
    assert (lowered.seconds, lowered.memory) == (3, 100)
    assert lowered.after("timeout") == lowered


@pytest.mark.parametrize(
    ("body", "symptom"),
    [("os.abort()", "crash"), ("time.sleep(1000)", "timeout"), ("return 1", "exception")],
)
def test_a_runtime_that_fails_to_load_a_model(body, symptom, command, tmp_path):
    (tmp_path / "r.py").write_text(f"import os, time\ndef load_onnx(model): {body}")
    (tmp_path / "c.json").write_text('{"op": "neg", "dtype": "f32", "inputs": {"input": [1]}}')
    status, output = command(
        "replay", "c.json", "--backend", "r-graph", "--case-timeout=2", "--json"
    )
    assert (status, json.loads(output)[0]["symptoms"]) == (1, [symptom])


STUCK = """
import pathlib, subprocess, time

def neg(input):
    return -input

def relu(input):
    child = subprocess.Popen(["sleep", "1000"])
    pathlib.Path(__file__).with_name("stuck").touch()
    time.sleep(1000)
"""


@pytest.mark.parametrize(
    ("front", "processes", "number"),
    [
        ("opconform run", 0, signal.SIGTERM),
        ("opconform run", 2, signal.SIGINT),
        pytest.param("opconform run", 2, signal.SIGTERM, marks=pytest.mark.nightly),
        pytest.param("pytest -p no:cacheprovider", 2, signal.SIGTERM, marks=pytest.mark.nightly),
    ],
)
def test_an_interrupted_run_leaves_a_partial_report_and_no_process(
    front, processes, number, tmp_path
):
    (tmp_path / "k.py").write_text(STUCK)
    options = [f"--backend={tmp_path}/k.py", f"--out={tmp_path}", "--op=neg,relu", f"-n{processes}"]
    run = subprocess.Popen(
        [sys.executable, "-m", *front.split(), *options],
        cwd=ROOT,
        env=clean_environment() | {"MARK": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (tmp_path / "stuck").exists() and run.poll() is None:
        time.sleep(0.05)
    # A terminal sends Ctrl-C to the whole group, and a scheduler SIGTERM to the one process.
    (os.killpg if number == signal.SIGINT else os.kill)(run.pid, number)
    output = run.communicate(timeout=50)[0]
    assert run.returncode == (130 if "opconform" in front else 2), output
    assert "PARTIAL RUN" in output
    assert "Traceback" not in output
    results = strict_json(tmp_path / "results.json")
    assert (results["partial"], results["findings"], results["problems"]) == (True, [], [])
    assert any(cell["cases"] for cell in results["cells"])
    assert "PARTIAL" in (tmp_path / "index.html").read_text()
    marked = [p for p in psutil.process_iter(["environ"]) if p.info["environ"]]
    marked = [p for p in marked if p.info["environ"].get("MARK") == str(tmp_path)]
    assert psutil.wait_procs(marked, timeout=10)[1] == []


def test_runs_share_a_cache_mend_it_and_leave_other_files_alone(tmp_path):
    env, mine = {"OPCONFORM_CACHE": str(tmp_path / "cache")}, tmp_path / "a/cases/mine.json"
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")

    def run(out):
        assert opconform(*ORT, "--out", out, cwd=tmp_path, env=env).returncode == 0
        return strict_json(tmp_path / out / "results.json")["cells"]

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(run, "ab")
    stored = {file: file.read_bytes() for file in (tmp_path / "cache").glob("*.artifact")}
    for index, (file, content) in enumerate(stored.items()):
        file.write_bytes(content[: len(content) // 2] if index % 2 else content[:-1] + b"?")
    assert first == second == run("a")
    assert len(stored) > 3
    assert stored == {file: file.read_bytes() for file in stored}
    assert mine.read_text() == "mine"
    assert not list(tmp_path.rglob("*.tmp"))


@pytest.mark.parametrize(
    ("library", "backend", "front"),
    [
        ("tvm", "tvm-te", "opconform run -n0"),
        ("tvm", "tvm-graph", "opconform run -n2"),
        pytest.param(
            "torch", "ort-dynamo", "pytest -p no:cacheprovider -n2", marks=pytest.mark.nightly
        ),
    ],
)
def test_a_framework_that_cannot_be_imported_is_one_message(library, backend, front, tmp_path):
    (tmp_path / f"{library}.py").write_text("raise OSError('libfoo.so: no such file')")
    module, *options = front.split()
    options += [f"--backend={backend}", "--op=neg,relu", "--no-cache", f"--out={tmp_path}/out"]
    done = opconform(*options, cwd=ROOT, env={"PYTHONPATH": str(tmp_path)}, module=module)
    output = done.stdout + done.stderr
    assert done.returncode == (2 if module == "opconform" else 4), output
    assert f"{library} is installed but cannot be imported: OSError: libfoo.so" in output
    assert "Traceback" not in output
    assert not (tmp_path / "out/results.json").exists()


def test_a_slow_case_is_not_blamed_for_the_hang_that_follows_it(tmp_path):
    (tmp_path / "k.py").write_text(
        "import time\ndef neg(input): time.sleep(float(input[0])); return -input"
    )
    program = Program(
        Variant.of(CATALOGUE.ops["neg"], "float32", {}, {"input": (1,)}, {}),
        Target(*replace(KERNEL_MODULE, name="k", module=str(tmp_path / "k.py")).backends),
    )
    with Pool(case_timeout=4) as pool:
        batch = Batch([case("neg", input=[seconds]).operands for seconds in (1.3, 1000)])
        assert [o.fault for o in pool.run(pool.build(program), batch)] == [None, "timeout"]


def test_a_run_in_one_process_imports_a_module_once(tmp_path):
    (tmp_path / "k.py").write_text("open('imports', 'a').write('x')\ndef neg(input): return -input")
    done = opconform("run", "--backend=k.py", "--dtype=f32", "--profile=quick", "-n0", cwd=tmp_path)
    assert (done.returncode, (tmp_path / "imports").read_text()) == (0, "x")
