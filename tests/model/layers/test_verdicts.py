"""`opconform check model.onnx`: the verdict on each layer."""

import subprocess
import sys

import numpy as np
import pytest

from conformance.model.layers import parts
from tests.helpers import ROOT
from tests.small_models import checker, encoder, model, wrong

pytestmark = pytest.mark.slow

PLANTED = f"--backend={ROOT}/benchmarks/planted.py"
ROWS = np.random.default_rng(0).normal(size=(2, 3, 8)).astype(np.float32)
SAME_SHAPE = "(float[2, 3, 8] x) => (float[2, 3, 8] y)"


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


@pytest.mark.parametrize("backend", ["--backend=ort", "--backend=tvm", PLANTED])
def test_an_honest_runtime_has_every_node_judged_and_none_wrong(backend, check):
    status, output, found = check(encoder(2), backend, "--shape", "ids=2x12")
    assert (status, found["outcome"]) == (0, "sound as far as checked"), output
    assert found["layers"] == {"judged": 18, "moved": 3, "unjudged": 0}
    assert (found["wrong_layers"], found["noted_layers"]) == ([], [])
    assert found["inspection"]["deployed"]["verdict"] in ("same", "rounding")
    assert 0 < found["inspection"]["error"] < 1e-5


@pytest.mark.parametrize(
    "faults",
    [
        {"norm_0": "small epsilon"},
        {"gelu_1": "approximated"},
        {"down_2": "0.1% off"},
        {"flip_1": "0.1% off"},
        {"norm_1": "epsilon", "mixed_2": "0.1% off"},
        {"up_1": "NaN"},
    ],
    ids=lambda faults: " and ".join(faults),
)
def test_exactly_the_faulty_layers_are_named(faults, check, plant, monkeypatch):
    plant(**faults)
    monkeypatch.setattr(parts, "_MOST_ELEMENTS", 4000)  # Several parts.
    status, output, found = check(encoder(), PLANTED)
    assert (status, wrong(found)) == (1, [[name] for name in faults]), output
    assert found["noted_layers"] == []
    assert all(layer["effect"] > 2 * layer["rounding"] for layer in found["wrong_layers"])
    assert f"FIRST WRONG LAYER: {next(iter(faults))} " in output
    assert "At fault: planted." in output


def test_the_effect_is_what_the_fault_does_to_the_output(check, plant):
    plant(second="0.1% off")
    body = "[first] a = Mul(x, x) [second] b = Sqrt(a) [third] y = Mul(b, b)"
    _, _, found = check(model(SAME_SHAPE, body), PLANTED, x=ROWS)
    assert found["wrong_layers"][0]["effect"] == pytest.approx(2e-3, rel=0.01)


def test_a_fault_behind_a_label_is_still_wrong(check, plant):
    plant(logits="0.1% off")
    proto = model(
        "(float[2, 3, 8] x) => (int64[2, 3, 1] y)", "[logits] a = Tanh(x) y = ArgMax<axis = 2>(a)"
    )
    assert wrong(check(proto, PLANTED, x=ROWS)[2]) == [["logits"]]


def test_a_deviation_is_a_note_until_it_moves_the_outputs(check):
    x = np.linspace(-17, 3, 48, dtype=np.float32).reshape(2, 3, 8)
    status, output, found = check(model(SAME_SHAPE, "[gate] y = Sigmoid(x)"), x=x)
    assert (status, wrong(found)) == (0, [])
    assert [layer["entry"] for layer in found["noted_layers"]] == [
        "ort-small-sigmoid-loses-its-digits"
    ]
    assert "no more than rounding does" in output

    status, output, found = check(model(SAME_SHAPE, "[gate] a = Sigmoid(x) y = Log(a)"), x=x)
    assert (status, wrong(found)) == (1, [["gate"]])
    assert "At fault: onnxruntime. In the ledger:" in output


NEAR_NORM = """
    [mean] m = ReduceMean<axes = [-1]>(x) [centred] c = Sub(x, m) [power] p = Pow(c, exponent)
    [spread] v = ReduceMean<axes = [-1]>(p) [padded] e = Add(v, eps) [root] r = Sqrt(e)
    [divided] d = Div(c, r) [scaled] s = Mul(d, scale) [shifted] n = Add(s, scale) [after] y = Tanh(n)
"""


@pytest.mark.parametrize("exponent", [2.0, 4.0])
def test_a_fused_group_is_judged_as_one_and_its_repro_runs(exponent, check, command, tmp_path):
    proto = model(SAME_SHAPE, NEAR_NORM, 17, exponent=exponent, eps=1e-5, scale=np.full(8, 0.5))
    status, output, found = check(proto, x=ROWS)
    group = [node.name for node in proto.graph.node[:-1]]
    assert [row["nodes"] for row in found["inspection"]["rows"]] == [group, ["after"]]
    assert (status, wrong(found)) == ((0, []) if exponent == 2 else (1, [group]))
    for layer in found["wrong_layers"]:
        assert "At fault: onnxruntime's graph optimiser" in output
        assert layer["entry"] == "ort-layer-norm-fusion-ignores-the-exponent"
        status, output = command("repro", layer["id"])
        assert (status, "CONFIRMED: the script shows it" in output) == (0, True), output
        check(model(SAME_SHAPE, "y = Tanh(x)"))
        assert not list((tmp_path / "conformance-report/layers").iterdir())
        assert "has no wrong layer" in command("repro", layer["id"])[1]


def test_a_repro_tells_a_mended_runtime_from_a_faulty_one(check, plant, command, tmp_path):
    plant(gelu_0="approximated")
    (layer,) = check(encoder(1), PLANTED)[2]["wrong_layers"]
    assert command("repro", layer["id"], "--out", "alone")[0] == 0
    plant()
    mended = subprocess.run(
        [sys.executable, tmp_path / "alone/repro.py"], capture_output=True, text=True
    )
    assert (mended.returncode, mended.stdout.splitlines()[-1][:3]) == (0, "OK:")


FUSING = """
import json, os, sys
import onnx
sys.path.insert(0, {root!r})
from benchmarks import planted

def load_onnx(model):
    graph = onnx.load_from_string(model).graph
    names = {{node.name for node in graph.node}}
    is_fused = {{"up_1", "gelu_1"}} <= names and "b1" not in [each.name for each in graph.output]
    os.environ["OPCONFORM_FAULTS"] = json.dumps({{"gelu_1": "approximated"}} if is_fused else {{}})
    return planted.load_onnx(model)
"""


def test_a_fault_that_hides_when_its_tensor_is_exposed_is_found(check, tmp_path):
    (tmp_path / "fusing.py").write_text(FUSING.format(root=str(ROOT)))
    status, output, found = check(encoder(), "--backend=fusing.py")
    assert (status, found["inspection"]["deployed"]["verdict"]) == (1, "differs")
    assert wrong(found) == [["up_1", "gelu_1"]], output


def test_what_is_not_judged_is_listed_and_its_neighbours_are_judged(check, plant):
    middle = "[odd] b = com.microsoft.SampleOp(a)"
    proto = model(SAME_SHAPE, f"[before] a = Tanh(x) {middle} [after] y = Cos(b)", zero=0.0)
    status, output, found = check(proto, x=ROWS)
    assert (status, found["layers"]["unjudged"]) == (4, 1)
    assert "Not judged: odd, since com.microsoft.SampleOp is a custom op" in output
    assert (found["outcome"], found["inspection"]["error"]) == ("not checked", None)
    assert "NOT CHECKED: nothing wrong was seen" in output
    status, output, _ = check(proto, "--accept-unjudged", "LSTM,com.microsoft.SampleOp", x=ROWS)
    assert (status, "the others were taken on trust" in output) == (0, True), output
    plant(before="0.1% off", after="0.1% off")
    assert wrong(check(proto, PLANTED, x=ROWS)[2]) == [["before"], ["after"]]


def test_a_model_with_nothing_to_judge_is_not_sound(check):
    status, output, found = check(model(SAME_SHAPE, "y = com.microsoft.SampleOp(x)"))
    assert (status, found["outcome"], found["layers"]["judged"]) == (4, "not checked", 0), output
    assert check(None, "--accept-unjudged=SampleOp")[0] == 4


def test_an_op_that_the_runtime_lacks_does_not_load(check):
    status, output, found = check(model(SAME_SHAPE, "a = Tanh(x) y = mine.Twist(a)"))
    assert (status, found["outcome"], found["layers"]["unjudged"]) == (1, "does not load", 2)
    assert "Twist" in output


def test_a_layer_at_which_the_runtime_raises_is_named(check):
    body = '[first] a = Tanh(x) [same] b = Conv<auto_pad = "SAME_UPPER", dilations = [2]>(a, w) y = Neg(b)'
    status, output, found = check(model(SAME_SHAPE, body, w=np.ones((3, 3, 3))))
    assert (status, wrong(found)) == (1, [["same"]]), output
    assert found["layers"]["judged"] == 2


def test_a_float16_model_raises_no_alarm_though_the_runtime_widens_it(check):
    body = "a = Mul(x, x) b = Sin(a) c = Add(b, x) d = Tanh(c) e = Sub(d, b) y = Softmax(e)"
    status, output, found = check(
        model(SAME_SHAPE.replace("float", "float16"), body), x=np.float16(4 * ROWS)
    )
    assert (status, found["dtype"], found["noted_layers"]) == (0, "float16", []), output
    assert found["layers"] == {"judged": 6, "moved": 0, "unjudged": 0}


def test_it_needs_no_pytorch(check, tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise SystemExit('PyTorch was imported')")
    check(encoder(1))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = subprocess.run(
        [sys.executable, "-m", "opconform", "check", "model.onnx"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "equation", ["bij,bkj->bik", "...ij,...kj", "bij,bkl->lb", "bij,bij->", "b...,bij->ij..."]
)
def test_an_einsum_is_judged(equation, check, plant):
    shape = ", ".join(map(str, np.einsum(equation, ROWS, ROWS).shape))
    body = f'a = Tanh(x) [product] y = Einsum<equation = "{equation}">(x, a)'
    proto = model(f"(float[2, 3, 8] x) => (float{f'[{shape}]' * bool(shape)} y)", body)
    status, output, found = check(proto, x=ROWS)
    assert (status, found["layers"]["judged"], found["noted_layers"]) == (0, 2, []), output
    plant(product="0.1% off")
    assert wrong(check(proto, PLANTED, x=ROWS)[2]) == [["product"]]


def test_a_bound_is_too_wide_only_beside_the_layers_largest_value(check):
    proto, tail = model(SAME_SHAPE, "[gelu] y = Gelu(x)"), np.full_like(ROWS, -6)
    status, output, found = check(proto, x=tail)
    assert (status, found["layers"]["unjudged"]) == (4, 1), output
    assert "its bound is too wide to tell" in output
    tail[0, 0] = 2
    assert check(proto, x=tail)[2]["layers"] == {"judged": 1, "moved": 0, "unjudged": 0}
