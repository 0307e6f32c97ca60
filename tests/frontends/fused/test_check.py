"""`check` on models of fused nodes."""

import json

import numpy as np
import pytest

from tests.frontends.fused.nodes import node, normal
from tests.frontends.fused.test_attention import grouped
from tests.helpers import ROOT
from tests.small_models import checker, model, wrong

pytestmark = pytest.mark.slow

ENCODER = """
    [embed] a, lengths = com.microsoft.EmbedLayerNormalization(ids, , table, table, , gamma, beta, mask)
    [attend] b = com.microsoft.Attention<num_heads = 2>(a, weights, bias, lengths)
    [norm] c = com.microsoft.SkipLayerNormalization(b, a, gamma, beta)
    [gelu] d = com.microsoft.BiasGelu(c, beta)
    [last] y = SimplifiedLayerNormalization(d, gamma)
"""


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


def test_a_fault_in_a_fused_node_names_that_node_alone(check, monkeypatch):
    weights = {"table": normal(20, 32), "weights": normal(32, 96, scale=0.2), "bias": normal(96)}
    signature = "(int32[2, 9] ids, int32[2, 9] mask) => (float[2, 9, 32] y)"
    proto = model(signature, ENCODER, 14, gamma=normal(32), beta=normal(32, seed=1), **weights)
    ids, mask = np.arange(18, dtype=np.int32).reshape(2, 9), np.int32(np.arange(9) < [[9], [4]])
    monkeypatch.setenv("OPCONFORM_FAULTS", json.dumps({"attend": "0.1% off"}))
    _, output, found = check(proto, f"--backend={ROOT}/benchmarks/planted.py", ids=ids, mask=mask)
    assert (wrong(found), found["layers"]["judged"]) == ([["attend"]], 5), output


def test_a_cache_that_is_mostly_unused_is_sound(check):
    layer = grouped([6, 2], 6, 40)
    status, output, _ = check(layer.model, **layer.given)
    assert status == 0, output


TAIL = np.linspace(-9, 3, 48, dtype=np.float32).reshape(6, 8)
HEADS = normal(3, 1, 2, 4, 8)
ONNX = {"domain": "", "opset": 23}
KNOWN = {
    "CausalConvWithState": (
        node(
            "CausalConvWithState",
            TAIL[None],
            np.ones((len(TAIL), 1, 2), np.float32),
            activation="silu",
            outputs="ys",
            domain="",
            opset=27,
        ),
        "ort-small-sigmoid-loses-its-digits",
        0,
    ),
    "QuickGelu": (node("QuickGelu", TAIL), "ort-small-sigmoid-loses-its-digits", 0),
    "FusedGemm": (
        node("FusedGemm", TAIL, normal(8, 8, scale=0.3), activation="Sigmoid"),
        "ort-small-sigmoid-loses-its-digits",
        0,
    ),
    "scores": (
        node("Attention", *HEADS, is_causal=1, qk_matmul_output_mode=2, outputs="y--s", **ONNX),
        "ort-attention-masks-with-the-lowest-number",
        1,
    ),
    "mask": (
        node("Attention", *HEADS, normal(1, 4), softcap=2.0, **ONNX),
        "ort-attention-needs-a-whole-mask",
        1,
    ),
}


@pytest.mark.parametrize(
    "name", [pytest.param(k, marks=[pytest.mark.nightly] * (k != "QuickGelu")) for k in KNOWN]
)
def test_the_ledger_explains_what_onnxruntime_is_known_to_do(name, check):
    layer, entry, expected = KNOWN[name]
    status, output, found = check(layer.model, **layer.given)
    (deviation,) = found["wrong_layers"] + found["noted_layers"]
    assert (status, deviation["entry"]) == (expected, entry), output
