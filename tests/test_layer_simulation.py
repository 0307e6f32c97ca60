"""Is float16 enough? Each list of nodes is tried with onnxruntime's own converter."""

import copy

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from tests.small_models import checker, encoder, model

pytestmark = pytest.mark.slow

SIGNATURE = "(float[4, 16] x) => (float[4, 16] y)"
ROWS = np.random.default_rng(0).normal(size=(4, 16)).astype(np.float32)
RMS_NORM = """
    [gain] a = Mul(x, gain) [square] b = Mul(a, a) [mean] c = ReduceMean<axes = [-1]>(b)
    [root] d = Sqrt(c) [divided] e = Div(a, d) [after] y = Tanh(e)
"""
OFFSET = "[before] a = Tanh(x) [up] b = Add(a, gain) [down] c = Sub(b, gain) [after] y = Sin(c)"


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


def error_in_float16(proto, kept):
    """ONNX's evaluator really computes in float16, which onnxruntime's CPU provider does not."""
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(copy.deepcopy(proto))
    converted.convert_float_to_float16(use_symbolic_shape_infer=False, node_block_list=kept)
    converted.topological_sort()
    with np.errstate(all="ignore"):
        true, found = (
            ReferenceEvaluator(m).run(None, {"x": ROWS})[0] for m in (proto, converted.model)
        )
    return np.nan_to_num(np.abs(found - true), nan=np.inf).max()


@pytest.mark.parametrize(
    ("body", "gain", "loss", "kept"),
    [
        (RMS_NORM, 500.0, "b overflows", ["square", "mean", "root"]),
        (RMS_NORM, 1e-4, "b vanishes", ["square", "mean", "root"]),
        (OFFSET, 4000.0, "", ["up", "down"]),
    ],
    ids=["overflow", "underflow", "digits"],
)
def test_the_nodes_to_keep_are_few_and_mend_the_converted_model(body, gain, loss, kept, check):
    proto = model(SIGNATURE, body, 17, gain=gain)
    status, output, found = check(proto, "--dtype", "float16", x=ROWS)
    assert (status, found["keep_float32"]) == (1, kept), output
    assert loss in output
    assert "simulation" in output
    assert f"node_block_list={kept}" in output
    assert error_in_float16(proto, kept) < 5e-3 < 0.05 < error_in_float16(proto, [])


def test_bfloat16_has_the_range_that_float16_lacks(check):
    status, output, found = check(
        model(SIGNATURE, RMS_NORM, 17, gain=500.0), "--dtype", "bf16", x=ROWS
    )
    assert (status, found["dtype"], found["keep_float32"]) == (0, "bfloat16", [])
    assert "bfloat16 is enough" in output


def test_a_plain_model_and_a_masks_constant_need_nothing_kept(check):
    status, _, found = check(encoder(), "--dtype", "float16")
    assert (status, found["keep_float32"]) == (0, [])
    assert 1e-4 < found["simulation"]["error"] < 1e-2
    body = "bias = Mul(hidden, lowest) a = Add(x, bias) y = Softmax(a)"
    proto = model(
        SIGNATURE, body, hidden=np.arange(16) // 12 * 1.0, lowest=np.finfo(np.float32).min
    )
    status, output, found = check(proto, "--dtype", "float16", x=ROWS)
    assert (status, found["keep_float32"], found["simulation"]["clamped"]) == (0, [], ["lowest"]), (
        output
    )
