"""The benchmark of shipped files plants faults that are real, and reports what a check then names."""

import numpy as np
import onnx
import pytest

from benchmarks import planted
from benchmarks.shipped import faults
from benchmarks.shipped.__main__ import row_of, table
from tests.small_models import model

X = np.random.default_rng(0).standard_normal((4, 8), np.float32)
QUANTIZED = model(
    "(float[4, 8] x) => (float[4, 8] y)",
    """[norm] n = com.microsoft.SkipLayerNormalization(x, x, gain)
    [quantize] q = QuantizeLinear(n, scale, zero) [restore] y = DequantizeLinear(q, scale, zero)""",
    gain=np.ones(8),
    scale=0.05,
    zero=np.uint8(128),
)


def run(proto, **inputs):
    return planted.load_onnx(proto.SerializeToString())(inputs)[0]


def test_a_fault_is_planted_inside_a_subgraph_and_in_an_old_opset(plant):
    branching = model(
        "(float[4, 8] x, bool c) => (float[4, 8] y)",
        """y = If(c) <then_branch = t () => (float[4, 8] a) { [inner] a = Neg(x) },
        else_branch = e () => (float[4, 8] b) { b = Abs(x) }>""",
        opset=11,
    )
    plant(inner="10% off")
    assert np.array_equal(run(branching, x=X, c=np.array(True)), -X * np.float32(1.1))
    assert np.array_equal(run(branching, x=X, c=np.array(False)), np.abs(X))


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("q = QuantizeLinear(x, scale, zero)", "zero point"),
        ("q, s, z = DynamicQuantizeLinear(x)", "one code off"),
    ],
)
def test_a_fault_in_codes_is_of_one_code(body, fault, plant):
    signature = "(float[4, 8] x) => (uint8[4, 8] q)"
    proto = model(signature, f"[node] {body}", scale=0.05, zero=np.uint8(128))
    right = run(proto, x=X).astype(int)
    plant(node=fault)
    assert np.abs(run(proto, x=X) - right).max() == 1


def test_a_fault_is_named_alone_only_if_it_is_seen_and_nothing_else_is():
    cases = [("wrong", []), ("pass", []), ("wrong", ["other"])]
    alone = [faults.Finding("Gelu", "zero", *each).is_alone for each in cases]
    assert alone == [True, False, False]


@pytest.mark.slow
@pytest.mark.nightly
def test_a_row_has_the_counts_and_each_planted_fault(tmp_path):
    onnx.save(QUANTIZED, file := tmp_path / "small.onnx")
    np.savez(tmp_path / "small.npz", x=X)
    row = row_of(file, "at-once", generated=False)
    assert {(each.kind, each.fault) for each in row.findings if each.is_alone} == {
        ("SkipLayerNormalization", "0.1% off"),
        ("SkipLayerNormalization", "epsilon"),
        ("QuantizeLinear", "zero point"),
        ("DequantizeLinear", "0.1% off"),
    }
    assert "| small | 3 | 0 | 0 | 100% | sound as far as checked | 0 |" in table([row])
