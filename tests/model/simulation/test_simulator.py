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


DETECTOR = """
    b = Sigmoid(x) a = Mul(b, side) [up] p = Add(x, gain) [down] q = Sub(p, gain) s = Sigmoid(q)
    y = Concat<axis = 1>(a, s)
"""


@pytest.mark.parametrize("rows", [1, 4])
def test_a_score_must_keep_its_own_digits_beside_a_box(rows, check):
    signature = f"(float[{rows}, 16] x) => (float[{rows}, 32] y)"
    proto = model(signature, DETECTOR, side=640.0, gain=30000.0)
    status, output, found = check(proto, "--dtype=float16", x=ROWS[:rows])
    assert (status, found["keep_float32"]) == (1, ["up", "down"]), output
    assert check(model(signature, DETECTOR, side=640.0, gain=1.0), "--dtype=float16")[0] == 0


@pytest.mark.parametrize(
    "head",
    [
        "y = Identity(a)",
        "y = Relu(a)",
        "y = LpNormalization(a)",
        "b = Mul(a, eight) y = Softmax(b)",
        "b = Sub(a, twenty) y = Sigmoid(b)",
        "y = Mul(a, dead)",
        "y = Add(a, hidden)",
        "y = Where(shown, a, lowest)",
    ],
)
def test_what_is_small_by_chance_or_masked_or_improbable_raises_no_alarm(head, check):
    shown = np.arange(512) % 4 == 0
    proto = model(
        "(float[1, 16] x) => (float[1, 512] y)",
        f"a = MatMul(x, w) {head}",
        w=np.random.default_rng(1).normal(0, 0.25, (16, 512)),
        eight=8.0,
        twenty=20.0,
        dead=np.where(shown, np.geomspace(1e-30, 1e-5, 512), 1),
        shown=shown,
        hidden=np.where(shown, 0, -1e9),
        lowest=np.finfo(np.float32).min,
    )
    status, output, found = check(proto, "--dtype=float16", x=ROWS[:1])
    assert found["simulation"]["error"] <= found["simulation"]["limit"], output
    # In float32 already, onnxruntime's sigmoid may lose every digit of so small a probability.
    is_lost = "ort-small-sigmoid-loses-its-digits" in output and "all of its digits" in output
    assert status == (4 if is_lost else 0), output


def test_a_large_negative_result_is_no_mask(check):
    proto = model(SIGNATURE, "y = Mul(x, gain)", gain=np.where(np.arange(16), -1.0, -1000))
    status, output, _ = check(proto, "--dtype=float16", x=100 + ROWS)
    assert (status, "The first tensor to overflow is y" in output) == (1, True), output


def test_classes_that_change_are_counted_unless_they_are_near_ties(check):
    signature, body = (
        "(float[4, 16] x) => (int64[4, 1] y)",
        "a = Add(x, gain) y = ArgMax<axis = 1>(a)",
    )
    status, output, found = check(model(signature, body, gain=30000.0), "--dtype=float16", x=ROWS)
    changed = np.count_nonzero(ROWS.argmax(1))
    assert (status, f"{changed} of 4 classes" in output) == (1, True), output
    tied = ROWS.copy()
    tied[0, :2] = 5, 5.0001
    status, output, found = check(model(signature, body, gain=1.0), "--dtype=float16", x=tied)
    assert (status, found["simulation"]["changed"]) == (0, 0), output


def test_a_file_in_float16_is_asked_whether_that_is_enough_and_its_masks_come_last(check):
    body = "m = Mul(hidden, lowest) n = Add(m, m) o = Add(x, n) w = Softmax(o)" + RMS_NORM.replace(
        "y = Tanh(e)", "y = Mul(e, w)"
    )
    weights = {"hidden": np.float16(np.arange(16) // 12), "lowest": np.float16(-65504)}
    signature, x = SIGNATURE.replace("float", "float16"), np.float16(ROWS)
    status, output, found = check(model(signature, body, 17, gain=np.float16(500), **weights), x=x)
    assert (status, found["keep_float32"]) == (1, ["square", "mean", "root"]), output
    assert "The first tensor to overflow is b, from square" in output
    assert "but for rounding" not in output
    assert [each["tensor"] for each in found["simulation"]["losses"] if each["is_mask"]] == [
        "n",
        "o",
    ]
    status, output, _ = check(model(signature, body, 17, gain=np.float16(5), **weights), x=x)
    assert (status, "float16 is enough" in output) == (0, True), output


def test_a_dtype_is_not_called_enough_for_what_was_not_simulated(check):
    proto = model(SIGNATURE, "a = Tanh(x) y = com.microsoft.SampleOp(a)")
    status, output, _ = check(proto, "--dtype=float16", x=ROWS)
    assert (status, "float16 is enough" in output) == (4, False), output


def test_a_float16_file_with_float32_ends_is_held_to_the_digits_of_float16(check):
    from onnxruntime.transformers.onnx_model import OnnxModel

    converted = OnnxModel(encoder())
    converted.convert_float_to_float16(use_symbolic_shape_infer=False)
    status, output, found = check(converted.model)
    assert (status, found["inspection"]["deployed"]["verdict"]) == (0, "rounding"), output


@pytest.mark.parametrize(
    "start",
    [
        "a = Gather(table, ids)",
        "b = Gather(table, ids) a = com.microsoft.SampleOp(b)",
        "b = Cast<to = 1>(ids) c = Sin(b) a = Mul(c, row)",
        "a = Tanh(row)",
    ],
)
def test_what_cancels_by_chance_raises_no_alarm_without_a_real_input(start, check):
    table, row, bias = np.split(np.random.default_rng(2).normal(size=(6, 2048)), [4, 5])
    body = f"{start} y = Add(a, bias)"
    proto = model("(int64[1] ids) => (float[1, 2048] y)", body, table=table, row=row, bias=bias)
    options = ("--dtype=float16", "--accept-unjudged=SampleOp")
    status, output, _ = check(proto, *options, ids=np.int64([2]))
    assert status == 0, output
