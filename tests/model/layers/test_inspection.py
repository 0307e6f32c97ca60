"""`opconform check` says OK only of what it checked, and wrong only of what is."""

import numpy as np
import onnx
import pytest

from tests.helpers import ROOT, strict_json
from tests.small_models import checker, model, wrong

pytestmark = pytest.mark.slow

PLANTED = f"--backend={ROOT}/benchmarks/planted.py"
IMAGE = np.random.default_rng(0).normal(size=(1, 4, 2, 2)).astype(np.float32)
SAME_SHAPE = "(float[1, 4, 2, 2] x) => (float[1, 4, 2, 2] y)"

# It spoils the node `last`, but only where the tensor `a` is not exposed.
FUSING = """
import json, os, sys
import onnx
sys.path.insert(0, {root!r})
from benchmarks import planted

def load_onnx(model):
    graph = onnx.load_from_string(model).graph
    hidden = {{name for node in graph.node for name in node.output}} - {{o.name for o in graph.output}}
    os.environ["OPCONFORM_FAULTS"] = json.dumps({{"last": {fault!r}}} if "a" in hidden else {{}})
    return planted.load_onnx(model)
"""


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


@pytest.fixture
def fusing(tmp_path):
    def written(fault):
        (tmp_path / "fusing.py").write_text(FUSING.format(root=str(ROOT), fault=fault))
        return "--backend=fusing.py"

    return written


@pytest.mark.parametrize(
    ("kind", "rows", "fault"),
    [
        ("float16", 4, "zero"),
        ("float16", 4, "negated"),
        ("float16", 1, "zero"),
        ("float", 4, "0.1% off"),
    ],
)
def test_a_score_is_held_to_its_own_rounding_beside_a_box(kind, rows, fault, check, plant):
    body = "b = Sigmoid(x) a = Mul(b, side) [score] s = Sigmoid(x) y = Concat<axis = 1>(a, s)"
    dtype = np.float16 if kind == "float16" else np.float32
    side = dtype(640 if kind == "float16" else 1e7)
    proto = model(f"({kind}[{rows}, 8] x) => ({kind}[{rows}, 16] y)", body, side=side)
    assert check(proto, PLANTED)[0] == 0
    plant(score=fault)
    status, output, found = check(proto, PLANTED)
    assert (status, wrong(found)) == (1, [["score"]]), output


def test_a_score_is_held_to_its_own_rounding_in_no_channel_of_its_own(check, plant):
    body = "b = Sigmoid(x) a = Mul(b, side) [score] s = Sigmoid(x) y = Where(is_score, s, a)"
    weights = {"side": np.float16(640), "is_score": np.eye(16, dtype=bool)}
    plant(score="zero")
    proto = model("(float16[16, 16] x) => (float16[16, 16] y)", body, **weights)
    assert wrong(check(proto, PLANTED)[2]) == [["score"]]


@pytest.mark.parametrize("body", ["s = Sigmoid(x) y = Mul(x, s)", "y = Elu(x)", "y = Sigmoid(x)"])
def test_an_activation_that_loses_only_its_tail_raises_no_alarm(body, check):
    x = np.float32(np.random.default_rng(0).normal(size=(64, 4)) * [1e-3, 1, 1, 9] - [0, 0, 14, 0])
    status, output, found = check(model("(float[64, 4] x) => (float[64, 4] y)", body), x=x)
    assert (status, len(found["noted_layers"])) == (0, 1), output


def test_a_mask_in_the_output_hides_no_fault_beside_it(check, plant):
    hidden = np.triu(np.full((8, 8), np.finfo(np.float32).min), 1)
    proto = model(
        "(float[8, 8] x) => (float[8, 8] y)",
        "[logits] a = Tanh(x) y = Add(a, hidden)",
        hidden=hidden,
    )
    assert check(proto, PLANTED)[0] == 0
    plant(logits="0.1% off")
    assert wrong(check(proto, PLANTED)[2]) == [["logits"]]


def test_a_fault_that_the_rest_of_the_model_drowns_is_a_note(check, plant):
    body = "[slight] a = Tanh(x) b = Mul(a, small) c = MatMul(x, w) y = Add(b, c)"
    weights = {"small": 1e-5, "w": np.random.default_rng(0).normal(size=(64, 64))}
    plant(slight="0.1% off")
    status, output, found = check(
        model("(float[1, 64] x) => (float[1, 64] y)", body, **weights), PLANTED
    )
    assert (status, [each["nodes"] for each in found["noted_layers"]]) == (0, [["slight"]]), output


def test_a_wrong_length_before_a_node_that_is_not_judged_is_wrong(check, plant):
    # Which of these alphas is the LeakyRelu's is not clear.
    unclear = 'activations = ["Sigmoid", "LeakyRelu", "Tanh"], activation_alpha = [0.1, 0.2, 0.3]'
    body = f"[length] m = Add(n, one) y = LSTM<hidden_size = 2, {unclear}>(x, w, r, , m)"
    rng = np.random.default_rng(0)
    weights = {"w": rng.normal(size=(1, 8, 3)), "r": rng.normal(size=(1, 8, 2)), "one": np.int32(1)}
    proto = model("(float[4, 1, 3] x, int32[1] n) => (float[4, 1, 1, 2] y)", body, **weights)
    inputs = {"x": IMAGE.ravel()[:12].reshape(4, 1, 3), "n": np.int32([3])}
    assert check(proto, PLANTED, **inputs)[0] == 4
    plant(length="one less")
    status, output, found = check(proto, PLANTED, "--accept-unjudged=LSTM", **inputs)
    assert (status, wrong(found)) == (1, [["length"]]), output


@pytest.mark.parametrize("fault", ["negated", "0.1% off"])
@pytest.mark.parametrize(
    "body",
    [
        "b = com.microsoft.SampleOp(x) [first] a = Tanh(b) [last] y = Neg(a)",
        "[first] a = Tanh(x) [last] b = Neg(a) y = com.microsoft.SampleOp(b)",
    ],
    ids=["after", "before"],
)
def test_a_node_that_is_not_judged_excuses_no_fusion(body, fault, check, fusing):
    status, output, found = check(model(SAME_SHAPE, body), fusing(fault), x=IMAGE)
    assert (status, wrong(found)) == (1, [["first", "last"]]), output
    assert found["inspection"]["deployed"]["verdict"] == "differs"


@pytest.mark.parametrize(("fault", "expected"), [("negated", 1), ("0.1% off", 4)])
def test_a_fusion_with_a_trusted_node_is_not_ok(fault, expected, check, fusing):
    proto = model(SAME_SHAPE, "b = Tanh(x) [first] a = com.microsoft.SampleOp(b) [last] y = Neg(a)")
    status, output, _ = check(proto, fusing(fault), "--accept-unjudged=SampleOp", x=IMAGE)
    assert status == expected, output


def test_coverage_is_told_in_arithmetic(check):
    body = """
        p = com.microsoft.ConvTransposeWithDynamicPads(x, w, pads) a = com.microsoft.SampleOp(p)
        b = Tanh(a) y = Softmax(b)
    """
    weights = {"w": np.random.default_rng(0).normal(0, 0.1, (4, 2, 3, 3)), "pads": np.zeros(4, int)}
    proto = model("(float[1, 4, 5, 5] x) => (float[1, 2, 7, 7] y)", body, **weights)
    status, output, found = check(proto)
    assert (status, found["layers"]) == (4, {"judged": 2, "moved": 0, "unjudged": 2})
    coverage = found["inspection"]["coverage"]
    assert (coverage["operations"], coverage["judged"]) == (100 * 18 + 3 * 98, 2 * 98)
    assert "do 9.3% of the arithmetic" in output
    assert "from the exact graph's is not known" in output
    assert not any("gathered" in row for row in found["inspection"]["rows"])
    assert check(None, "--accept-unjudged=SampleOp")[0] == 4
    assert check(None, "--accept-unjudged", "sampleop, ConvTransposeWithDynamicPads")[0] == 0


@pytest.mark.parametrize(
    "draw", ["RandomNormalLike(a)", "RandomUniform<shape = [1, 4, 2, 2]>()", "Bernoulli(a)"]
)
def test_a_random_draw_is_an_input(draw, check, plant):
    proto = model(SAME_SHAPE, f"a = Sigmoid(x) r = {draw} [after] y = Add(a, r)")
    status, output, found = check(proto, PLANTED, x=IMAGE)
    assert (status, found["layers"]["unjudged"]) == (0, 0), output
    assert list(found["inspection"]["inputs"]) == ["x", "r"]
    plant(after="0.1% off")
    assert wrong(check(proto, PLANTED, x=IMAGE)[2]) == [["after"]]


def test_dropout_in_training_is_neither_sound_nor_accused(check):
    proto = model(SAME_SHAPE, "a = Tanh(x) y = Dropout(a, half, on)", half=0.5, on=True)
    status, output, _ = check(proto, x=IMAGE)
    assert (status, "drops elements at random" in output) == (4, True), output


def test_a_bias_of_zeros_leaves_a_product_something_to_see(check):
    body = "b = CastLike(zeros, x) y = Gemm(x, w, b)"
    weights = {"w": np.random.default_rng(0).normal(size=(8, 8)), "zeros": np.zeros(8)}
    status, output, _ = check(model("(float[4, 8] x) => (float[4, 8] y)", body, **weights))
    assert status == 0, output


@pytest.mark.nightly
def test_a_scalar_of_shapes_that_an_importer_holds_in_float64_is_no_fault(check):
    body = "s = Shape<start = 1>(x) t = Squeeze(s) n = Cast<to = 1>(t) y = Div(x, n)"
    status, output, _ = check(model("(float[4, 8] x) => (float[4, 8] y)", body), "--backend=tvm")
    assert status == 0, output


@pytest.mark.parametrize(
    ("body", "x", "why"),
    [
        ("a = Sqrt(x) y = Tanh(a)", -np.abs(IMAGE), "all NaN"),
        ("a = MatMul(x, w) y = Cos(a)", 0 * IMAGE, "only zeros"),
        ("a = Relu(x) y = Sigmoid(a)", -np.abs(IMAGE), "only zeros"),
        ("y = Relu(x)", -np.abs(IMAGE), "the output y is all 0"),
        ("y = Tanh(x)", IMAGE[:0], "no elements"),
        ("a = Mul(x, x) y = Sub(a, a)", 1e19 * (1 + IMAGE), "all of its digits"),
        ("a = Mul(x, x) b = Sqrt(a) y = Div(x, b)", 1e19 * (1 + IMAGE), "all of its digits"),
        (  # Beside a note, of the sigmoid's tail.
            "t = Mul(x, tiny) s = Sigmoid(t) a = Mul(x, x) b = Sqrt(a) c = Div(x, b) y = Add(c, s)",
            1e19 * (1 + IMAGE),
            "all of its digits",
        ),
    ],
    ids=range(8),
)
def test_inputs_that_leave_nothing_to_see_are_no_evidence(body, x, why, check):
    proto = model("(float[n, 4, 2, 2] x) => (float[n, 4, 2, 2] y)", body, w=np.eye(2), tiny=-6e-19)
    status, output, _ = check(proto, x=x)
    assert (status, why in output) == (4, True), output


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        (SAME_SHAPE, "a = Exp(x) b = Neg(a) y = Log(b)"),
        ("(int64[4] x) => (int64[4] y)", "a = Sub(x, x) y = Div(x, a)"),
    ],
    ids=["never finite", "always divides by 0"],
)
def test_where_no_generated_input_helps_nothing_is_checked_and_nobody_is_blamed(
    signature, body, check
):
    status, output, found = check(model(signature, body))
    assert (status, wrong(found)) == (4, []), output


def test_a_runtime_that_refuses_the_model_leaves_it_unchecked_there(command, tmp_path):
    (tmp_path / "refusing.py").write_text("def load_onnx(model):\n    raise RuntimeError('no')\n")
    onnx.save(model(SAME_SHAPE, "y = Tanh(x)"), tmp_path / "model.onnx")
    status, output = command("check", "model.onnx", "--backend=ort,refusing.py")
    found = strict_json(tmp_path / "conformance-report/results.json")["check"]["configurations"]
    assert [each["outcome"] for each in found] == ["sound as far as checked", "does not load"]
    assert (status, output.splitlines()[-1][:11]) == (4, "NOT CHECKED"), output


def test_memory_that_runs_out_on_the_way_is_an_error_and_no_traceback(check, monkeypatch):
    monkeypatch.setattr(
        "conformance.model.layers.survey.judged", lambda *_: np.empty(1 << 60, np.uint8)
    )
    status, output, _ = check(model(SAME_SHAPE, "y = Tanh(x)"))
    assert (status, "opconform: out of memory" in output) == (2, True), output
