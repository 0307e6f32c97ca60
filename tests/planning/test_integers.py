"""Which programs get integers, and a fault in them from the run to its repro."""

import json
import subprocess
import sys

import pytest

from conformance.core.dtypes import FLOATS, INTEGERS
from conformance.planning import plan
from tests.helpers import ROOT, opconform, settings, strict_json

KERNELS = """
import numpy as np

def add(input, other, alpha):
    return (input + np.float64(alpha) * other).astype(input.dtype)

def quantized_sigmoid(input, **attributes):
    raise NotImplementedError
"""


@pytest.fixture
def module(tmp_path):
    (path := tmp_path / "kernels.py").write_text(KERNELS)
    return str(path)


def dtypes_of_add(**options):
    jobs = plan.jobs(settings(**options))
    return {job.variant.dtype for job in jobs if job.variant.op.name == "add"}


def test_each_profile_has_more_integer_dtypes():
    quick, default, nightly = (
        dtypes_of_add(op="add", backend="torch", profile=profile) - set(FLOATS)
        for profile in ("quick", "default", "nightly")
    )
    assert {"int64", "int32"} == quick < default < nightly == set(INTEGERS)
    assert dtypes_of_add(op="add", backend="torch", profile="quick", dtype="uint16") == {"uint16"}


@pytest.mark.slow
def test_a_users_module_gets_integers_only_where_they_are_named(module):
    assert dtypes_of_add(backend=module, profile="nightly") == set(FLOATS)
    assert dtypes_of_add(backend=module, dtype="float32,uint8") == {"float32"}
    assert dtypes_of_add(backend=module, dtype="uint8", op="add") == {"uint8"}
    assert dtypes_of_add(backend=module, dtype="int64,uint8") == {"int64", "uint8"}
    runtime = f"{ROOT}/examples/onnx_reference.py:graph"
    assert dtypes_of_add(backend=runtime, op="add") == set(FLOATS)
    assert dtypes_of_add(backend=runtime, op="add", dtype="int32") == {"int32"}


@pytest.mark.slow
def test_a_sum_in_float64_is_found_shrunk_plotted_and_reproduced(module, command, tmp_path):
    options = (f"--backend={module}", "--dtype=int64", "--profile=quick", "--out=out")
    assert opconform("run", *options, "--op=add", "-n", "1", cwd=tmp_path).returncode == 1
    results = strict_json(tmp_path / "out/results.json")
    (finding,) = (each for each in results["findings"] if each["symptom"] == "value")
    smallest, (errors,) = finding["smallest"], results["errors"]
    assert smallest["size"] == 2
    assert 2**53 < abs(smallest["expected"][0][0]) < 2**55
    assert (errors["dtype"], bool(errors["within"]), bool(errors["beyond"])) == (
        "int64",
        True,
        True,
    )
    assert "int64" in (tmp_path / "out/index.html").read_text("utf-8")

    status, output = command("replay", f"out/{smallest['file']}", options[0], "--json")
    (row,) = json.loads(output)
    assert (status, row["expected"]) == (1, smallest["expected"])
    assert row["actual"] != row["expected"]

    assert command("repro", f"out/{smallest['file']}", options[0], "--out=bug")[0] == 0
    (script,) = (tmp_path / "bug").rglob("repro.py")
    assert subprocess.run([sys.executable, "-B", script], capture_output=True).returncode == 1
    (tmp_path / "kernels.py").write_text(KERNELS.replace("np.float64(alpha)", "alpha"))
    assert subprocess.run([sys.executable, "-B", script], capture_output=True).returncode == 0
