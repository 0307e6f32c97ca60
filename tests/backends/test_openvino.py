"""OpenVINO as a backend."""

import json
import subprocess
import sys

import numpy as np
import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core import libraries
from conformance.ledger.matching import Ledger
from conformance.search.judged import Subject
from tests.helpers import ROOT, case, opconform, strict_json

pytestmark = pytest.mark.slow


@pytest.mark.rotates
def test_a_few_ops_have_nothing_new_on_all_three_sources(tmp_path):
    chosen = ("--op=relu,matmul,softmax", "--backend=openvino", "--profile=quick")
    chosen += ("--dtype=float32",)  # Its 16-bit kernels depend on the processor.
    done = opconform("run", *chosen, "--strict-ledger", "-n", "1", cwd=tmp_path)
    cells = strict_json(tmp_path / "conformance-report/results.json")["cells"]
    assert done.returncode == 0, done.stdout
    assert len({(c["op"], c["backend"]) for c in cells if c["cases"] > 10}) == 9


def test_it_is_asked_for_the_dtype_and_never_imports_its_telemetry():
    code = """
import sys
from conformance.backends.onnx.ort import _probe
from conformance.backends.openvino import runtime
from conformance.backends.program import Blueprint

runtime._infer = lambda compiled, arrays: compiled
compiled = runtime.load(Blueprint("neg", "float32"), _probe(18))({})
print(compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name())
print(compiled.get_property("EXECUTION_MODE_HINT"))
print([name for name, module in sys.modules.items() if module and "openvino_telemetry" in name])
"""
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout.split() == ["f32", "ExecutionMode.ACCURACY", "[]"], done.stderr


def test_an_earlier_shape_does_not_spoil_a_later_one(pool):
    def attention(keys):
        query, rows = np.zeros((1, 2, 1, 8)), np.ones((1, 2, keys, 8))
        return case("scaled_dot_product_attention", query=query, key=rows, value=rows)

    target = REGISTRY.backends["openvino-graph"].at(23)
    subject = Subject.of(Program(attention(8).variant(), target), pool, Ledger())
    assert [subject.judged(attention(keys)).status for keys in (1, 8)] == ["pass", "pass"]


def test_a_finding_is_replayed_blamed_and_reproduced(command, tmp_path):
    for dtype in ("bfloat16", "float32"):
        table = {"op": "relu", "dtype": dtype, "inputs": {"input": ["nan", 3]}}
        (tmp_path / f"{dtype}.json").write_text(json.dumps(table))
    on = ("--backend", "openvino-torchscript", "--no-ledger")
    status, printed = command("replay", "bfloat16.json", "--json", *on)
    assert (status, json.loads(printed)[0]["actual"]) == (1, [0, 3])
    status, printed = command("repro", "float32.json", "--out", "script", *on)
    assert (status, "At fault: OpenVINO" in printed) == (0, True), printed
    assert 'sys.modules["openvino_telemetry"] = None' in (tmp_path / "script/repro.py").read_text()


def test_without_the_library_there_is_one_message(command, monkeypatch):
    real = libraries._version
    monkeypatch.setattr(libraries, "_version", lambda m, d: None if m == "openvino" else real(m, d))
    said = (
        "opconform: the backend openvino is not installed. Install it with: pip install openvino\n"
    )
    assert command("run", "--backend", "openvino") == (2, said)
