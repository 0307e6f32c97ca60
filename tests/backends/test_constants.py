"""A case's constants are part of the graph that a runtime loads, in a run and in its script."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import onnx
import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.files.cases import case_from, case_table
from conformance.ledger.matching import Ledger
from conformance.search.judged import Subject
from tests.frontends.fused.nodes import pinned
from tests.helpers import case

pytestmark = [pytest.mark.slow, pinned]


def test_only_constant_weights_reach_the_kernel_that_quantizes_its_input(pool):
    """At this accuracy level, it takes 0.001 beside 1 for 0."""
    weight = np.zeros((1, 1, 16), int)
    weight[..., 0] = 0x98  # The codes of 0 and 1.
    inputs = {"input": np.r_[1, 0.001, np.zeros(30)][None], "weight": weight, "scales": [[1]]}
    plain = case("matmul_nbits", attrs={"accuracy_level": 4}, **inputs)
    held = replace(plain, layouts=dict.fromkeys(["weight", "scales"], "constant"))
    assert case_from(json.loads(json.dumps(case_table(held)))).digest() == held.digest()
    subject = Subject.of(
        Program(plain.variant(), REGISTRY.backends["ort-graph"].at()), pool, Ledger()
    )
    judged = [subject.judged(each) for each in (plain, held)]
    assert [each.outcome.outputs[0].item() for each in judged] == pytest.approx(
        [0.001, 0], abs=1e-5
    )
    assert not any(each.parts for each in judged)


def test_a_script_has_them_in_its_model(command, tmp_path):
    inputs = {
        "input": [64000],
        "scale": {"values": 1, "layout": "constant"},
        "zero_point": {"values": 0, "dtype": "float32"},
    }
    attrs = {"format": "float8_e5m2", "saturate": False}
    table = {"op": "quantize_linear", "dtype": "float32", "inputs": inputs, "attrs": attrs}
    (tmp_path / "case.json").write_text(json.dumps(table))
    status, output = command("repro", "case.json", "--backend=ort-graph", "--opset=21", "--out=out")
    assert status == 0, output
    graph = onnx.load(tmp_path / "out/model.onnx").graph
    assert [each.name for each in (*graph.input, *graph.initializer)] == [
        *("input", "zero_point", "scale")
    ]
    done = subprocess.run([sys.executable, "out/repro.py"], capture_output=True, text=True)
    assert (done.returncode, "nan" in done.stdout + done.stderr) == (1, True), done
