"""One verdict over several sets of inputs, and over several sizes of the dynamic axes."""

import numpy as np
import pytest

import opconform
from tests.helpers import ROOT
from tests.small_models import encoder, model

pytestmark = pytest.mark.slow

RNG = np.random.default_rng(0)
ROWS = "(float[batch, length, 4] x) => (float[?, ?, ?] y)"
# It is 1% off in the node `act`, if its input has the shape that $WHERE says.
AT_A_SHAPE = """
import os, onnx, onnxruntime
from benchmarks import planted

def load_onnx(model):
    def run(inputs):
        shape = next(iter(inputs.values())).shape
        os.environ["OPCONFORM_FAULTS"] = '{"act": "1%% off"}' if %s else "{}"
        return planted.load_onnx(model)(inputs)
    return run
"""


def checked(*arguments, **options):
    """Its exit status, its text and its one configuration."""
    try:
        check, text = opconform.check_model(*arguments, **options), ""
    except (AssertionError, opconform.NotJudged) as error:
        check, text = error.check, " ".join(str(error).split())
    (found,) = check.configurations
    return check.exit_status, text, found


def verdicts(found):
    return {each.label: each.verdict for each in found.inspection.tried}


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


@pytest.fixture
def wrong_where(tmp_path):
    def written(condition):
        start = f"import sys; sys.path.append({str(ROOT)!r})"
        (file := tmp_path / "shaped.py").write_text(start + AT_A_SHAPE % condition)
        return file

    return written


def test_dynamic_axes_are_tried_at_one_at_odd_and_at_larger_sizes():
    status, _, found = checked(encoder(1))
    assert (status, verdicts(found)) == (
        0,
        {
            "batch=1, length=16": "sound",
            "batch=3, length=7": "agrees",
            "batch=2, length=37": "agrees",
            "batch=1, length=1": "agrees",
        },
    )


def test_an_axis_that_the_user_fixes_stays_so():
    found = checked(encoder(1), shape={"length": 5})[2]
    assert [*verdicts(found)] == [f"batch={n}, length=5" for n in (1, 3, 37)]
    assert [*verdicts(checked(encoder(1), shape="ids=2x5")[2])] == ["batch=2, length=5"]


@pytest.mark.parametrize(
    ("condition", "label"),
    [
        ("shape[1] == 1", "batch=1, length=1"),
        pytest.param(
            "shape[0] % 2 and shape[0] > 1", "batch=3, length=7", marks=pytest.mark.nightly
        ),
        pytest.param("shape[1] > 32", "batch=2, length=37", marks=pytest.mark.nightly),
    ],
)
def test_a_kernel_that_is_wrong_at_one_size_is_named_with_it(condition, label, wrong_where):
    proto = model(ROWS, "[act] a = Tanh(x) y = Mul(a, a)")
    status, text, found = checked(proto, backend=wrong_where(condition))
    assert (status, [(e.nodes, e.inputs) for e in found.wrong_layers]) == (
        1,
        [(("act",), (label,))],
    )
    assert f"It shows on ({label})" in text
    assert [row.status for row in found.rows] == ["wrong", "pass"]


@pytest.mark.parametrize(
    ("shape", "baked"),
    [([0, 16, 4], ["length=16"]), ([1, -1, 4], []), ([2, 5, 4], ["batch=2", "length=5"])],
)
def test_a_size_that_a_reshape_bakes_in_is_the_files_fault(shape, baked):
    proto = model(ROWS, "[view] a = Reshape(x, to) y = Tanh(a)", to=shape)
    status, text, found = checked(proto)
    assert [f"{each.axis}={each.size}" for each in found.inspection.fixed_axes] == baked
    assert (status, found.wrong_layers) == (int(bool(baked)), ())
    if baked:
        assert f"it runs only at {baked[0]}" in text
        assert "view (Reshape) fails" in text
        assert "At fault" not in text
        assert checked(proto, shape=baked)[0] == 0


def test_a_constant_that_fits_one_length_leaves_the_others_unchecked():
    status, text, _ = checked(model(ROWS, "y = Add(x, table)", table=normal(16, 4)))
    assert (status, "it runs at no other size of length" in text) == (4, True)


@pytest.mark.parametrize(
    ("signature", "body", "weights"),
    [
        (ROWS, "a = Reshape(x, to) y = Tanh(a)", {"to": [0, -1, 128]}),
        (
            "(float[n, 3, h, w] x) => (float[n, 3, h, w] y)",
            """a = MaxPool<kernel_shape = [32, 32], strides = [32, 32]>(x)
            b = Resize(a, "", up) y = Add(x, b)""",
            {"up": [1.0, 1, 32, 32]},
        ),
        ("(float[n, 2, t] x) => (float[n, 3, ?] y)", "y = Conv(x, w)", {"w": normal(3, 2, 12)}),
        (
            "(float[n, t] x) => (float[n, ?] y)",
            '[pad] a = Pad<mode = "reflect">(x, by) y = Tanh(a)',
            {"by": [0, 9, 0, 9]},
        ),
        ("(float[a, b] x, float[c, d] z) => (float[a, b] y)", "y = Mul(x, z)", {}),
        ("(float[n, features] x) => (float[n, 3] y)", "y = MatMul(x, w)", {"w": normal(16, 3)}),
        (
            "(float[n, 4] x, float[?] scale) => (float[n, 4] y)",
            "s = Reshape(scale, one) y = Mul(x, s)",
            {"one": [1]},
        ),
    ],
    ids=["multiples", "sides", "least", "reflected", "alike", "features", "parameter"],
)
def test_a_model_that_needs_certain_sizes_is_sound_at_those(signature, body, weights):
    status, text, found = checked(model(signature, body, **weights))
    assert status == 0, text
    assert sum(each in ("sound", "agrees") for each in verdicts(found).values()) > 1


def test_a_runtime_that_believes_a_stale_shape_is_not_accused():
    body = "a = Tanh(x) n = Shape<start = 1, end = 2>(a) f = Cast<to = 1>(n) y = Div(a, f)"
    proto = model(f"{ROWS} <float[1, 16, 4] a>", body)
    status, text, found = checked(proto)
    assert (status, found.wrong_layers) == (1, ()), text
    assert "the file declares the shape of a as [1, 16, 4]" in text


def test_the_worst_inputs_give_the_details_and_each_layer_names_its_own(wrong_where):
    proto = model(ROWS, "[act] a = Tanh(x) y = Mul(a, a)")
    inputs = [{"x": normal(2, length, 4)} for length in (2, 5, 6)]
    status, _, found = checked(proto, inputs, backend=wrong_where("shape[1] > 4"))
    assert (status, [*verdicts(found).values()]) == (1, ["sound", "wrong", "wrong"])
    assert sorted(found.wrong_layers[0].inputs) == ["inputs[1]", "inputs[2]"]
    assert found.inspection.inputs == {"x": "float32[2, 5, 4]"}


def test_a_node_that_any_inputs_judge_is_judged():
    proto = model("(float[8] x, float[8] z) => (float[8] y, float[8] v)", "y = Log(x) v = Log(z)")
    ones = 1 + np.abs(normal(8))
    first, second = {"x": ones, "z": -ones}, {"x": -ones, "z": ones}
    assert [checked(proto, each)[0] for each in (first, second, [first, first])] == [4, 4, 4]
    status, _, found = checked(proto, [first, second])
    assert (status, found.layers.judged, {row.status for row in found.rows}) == (0, 2, {"pass"})


def test_a_loop_that_any_inputs_start_is_judged():
    body = """y = Loop<body = b (int64 i, bool c, float[4] s) => (bool d, float[4] t) {
        d = Identity(c) t = Tanh(s) }>(n, "", x)"""
    proto = model("(float[4] x, int64 n) => (float[4] y)", body)
    never, twice = ({"x": normal(4), "n": np.int64(n)} for n in (0, 2))
    assert (checked(proto, never)[0], checked(proto, [never, twice])[0]) == (4, 0)


def test_the_command_takes_inputs_again_and_again(command, tmp_path):
    (tmp_path / "m.onnx").write_bytes(encoder(1).SerializeToString())
    for name, highest in (("a", 6), ("b", 9), ("bad", 99)):
        np.savez(tmp_path / f"{name}.npz", ids=np.arange(highest)[None])
    status, output = command("check", "m.onnx", "--inputs=a.npz", "--inputs=b.npz")
    assert (status, "No wrong layer on: a.npz; b.npz." in output) == (0, True)
    status, output = command("check", "m.onnx", "--inputs=a.npz", "--inputs=bad.npz")
    assert (status, "bad.npz: the model does not run on these inputs" in output) == (2, True)


def test_a_conversion_that_bakes_a_size_in_parts_from_its_original_there():
    original = model(ROWS, "s = Shape(x) [view] a = Reshape(x, s) y = Tanh(a)")
    reshaped = model(ROWS, "[view] a = Reshape(x, to) y = Tanh(a)", to=[0, 16, 4])
    mean = model(ROWS, "n = Shape<start = 1, end = 2>(x) f = Cast<to = 1>(n) [by] y = Div(x, f)")
    divided = model(ROWS, "[by] y = Div(x, f)", f=16.0)
    for converted, inputs, against, node in (
        (reshaped, None, original, "view"),
        (reshaped, {"x": normal(1, 3, 4)}, original, "view"),
        (divided, None, mean, "by"),
    ):
        with pytest.raises(AssertionError, match="not the same") as caught:
            opconform.check_model(converted, inputs, against=against)
        assert caught.value.check.comparison.parts_at == (node,)
    with pytest.raises(ValueError, match="does not run on these inputs"):
        opconform.check_model(reshaped, {"x": normal(1, 3, 4)}, against=reshaped)


def test_inputs_fit_both_models_and_may_have_the_originals_dtypes():
    original = model("(float[5, 4] x) => (float[5, 4] y)", "y = Tanh(x)")
    half = model("(float16[n, 4] x) => (float16[n, 4] y)", "y = Tanh(x)")
    for inputs in (None, {"x": normal(5, 4)}):
        check = opconform.check_model(half, inputs, against=original)
        assert check.configurations[0].inspection.inputs == {"x": "float16[5, 4]"}
    with pytest.raises(ValueError, match=r"the original: 'x' has the shape \[3, 4\]"):
        opconform.check_model(half, {"x": normal(3, 4).astype(np.float16)}, against=original)
