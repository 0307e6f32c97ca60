"""LSTM, GRU and RNN nodes, on onnxruntime itself."""

import itertools

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from conformance.model.graph.subgraph import case_of
from tests.helpers import ROOT
from tests.small_models import checker, model, wrong

pytestmark = pytest.mark.slow

PLANTED = f"--backend={ROOT}/benchmarks/planted.py"
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
INPUTS = ("x", "w", "r", "b", "lengths", "h0", "c0", "p")


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


def arrays(kind, steps, batch, width, ways=1, gain=1.0):
    """As training leaves them: the gate that keeps the state is mostly open."""
    rng, rows = np.random.default_rng(0), GATES[kind] * width
    bias = rng.normal(0, 0.2, (ways, 2 * rows))
    if kind != "RNN":
        bias[:, 2 * width * (kind == "LSTM") :][:, :width] += rng.uniform(0, 4, width)
    found = {
        "x": rng.normal(size=(steps, batch, width)),
        "w": rng.normal(0, width**-0.5, (ways, rows, width)),
        "r": rng.normal(0, gain * width**-0.5, (ways, rows, width)),
        "b": bias,
    }
    return {name: each.astype(np.float32) for name, each in found.items()}


def node_of(kind, given, outputs, **attrs):
    names = [name if name in given else "" for name in INPUTS[: 8 if kind == "LSTM" else 6]]
    return helper.make_node(kind, names, outputs, "layer", hidden_size=given["r"].shape[2], **attrs)


def model_of(node, given):
    x, weights = given["x"], [numpy_helper.from_array(v, k) for k, v in given.items() if k != "x"]
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, [None] * (4 if name == "y" else 3))
        for name in filter(None, node.output)
    ]
    imports = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "g", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=imports, ir_version=9)


def truth_and_outputs(node, given):
    session = onnxruntime.InferenceSession(model_of(node, given).SerializeToString())
    truth = Truth.of(case_of([node], 20, given, [*filter(None, node.output)]))
    return truth, session.run(None, {"x": given["x"]})


def assert_sharp(truth, outputs, off=1e-3):
    """Each output by itself."""
    assert (judge(truth, Outcome(tuple(outputs))).divergences, truth.is_weak) == ((), False)
    for at, each in enumerate(outputs):
        spoilt = (*outputs[:at], each * np.float32(1 + off), *outputs[at + 1 :])
        assert [d.output for d in judge(truth, Outcome(spoilt)).divergences] == [at]


@pytest.mark.parametrize("kind", GATES)
def test_a_hundredth_of_a_percent_shows_after_500_steps(kind):
    given = arrays(kind, 500, 1, 256)
    outputs = ["y", "h", "c"][: 3 if kind == "LSTM" else 2]
    assert_sharp(*truth_and_outputs(node_of(kind, given, outputs), given), 1e-4)


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "attrs"),
    [
        ("LSTM", {}),
        ("LSTM", {"input_forget": 1}),
        ("GRU", {"clip": 1.5}),
        ("GRU", {"linear_before_reset": 1}),
        ("RNN", {"clip": 1.5}),
    ],
)
def test_every_input_with_every_subset_of_the_outputs(kind, attrs, direction):
    ways, rng = 1 + (direction == "bidirectional"), np.random.default_rng(1)
    given = arrays(kind, 7, 4, 5, ways) | {"lengths": np.int32([6, 0, 1, 4])}
    shapes = {"h0": (ways, 4, 5)} | (
        {"c0": (ways, 4, 5), "p": (ways, 15)} if kind == "LSTM" else {}
    )
    given |= {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    for outputs in itertools.product(*(("", name) for name in "yhc"[: 3 if kind == "LSTM" else 2])):
        if any(outputs):
            node = node_of(kind, given, outputs, direction=direction, **attrs)
            assert_sharp(*truth_and_outputs(node, given))


@pytest.mark.parametrize(
    ("activations", "alphas", "betas"),
    [
        ("HardSigmoid LeakyRelu Elu", [], []),
        ("HardSigmoid ScaledTanh Softsign", [0.3, 1.5], [0.4, 0.7]),
        ("Sigmoid ThresholdedRelu Affine", [0.3, 0.5], [0.1]),
        ("Sigmoid Softplus Relu", [], []),
    ],
)
def test_alphas_and_betas_go_to_the_activations_that_take_them(activations, alphas, betas):
    given = arrays("LSTM", 6, 2, 4)
    attrs = {"activation_alpha": alphas or None, "activation_beta": betas or None}
    node = node_of("LSTM", given, ["y", "h"], activations=activations.split(), **attrs)
    assert_sharp(*truth_and_outputs(node, given))


def test_layout_1_has_the_batch_first_in_every_tensor():
    """onnxruntime refuses it, so its results in layout 0 are laid out anew."""
    given = arrays("GRU", 5, 3, 4, 2) | {"h0": np.linspace(-1, 1, 24, dtype="f").reshape(2, 3, 4)}
    _, (y, h) = truth_and_outputs(node_of("GRU", given, "yh", direction="bidirectional"), given)
    given |= {name: given[name].swapaxes(0, 1) for name in ("x", "h0")}
    node = node_of("GRU", given, "yh", direction="bidirectional", layout=1)
    truth = Truth.of(case_of([node], 20, given, "yh"))
    assert_sharp(truth, [y.transpose(2, 0, 1, 3), h.swapaxes(0, 1)])


def test_a_fault_in_a_node_that_gives_only_its_last_state_names_it(check, plant):
    given = arrays("LSTM", 100, 2, 32)
    proto = model_of(node_of("LSTM", given, ["", "h"]), given)
    assert check(proto, PLANTED, x=given["x"])[0] == 0
    plant(layer="0.1% off")
    assert wrong(check(proto, PLANTED, x=given["x"])[2]) == [["layer"]]


def test_chaos_is_too_wide_to_tell(check):
    given = arrays("RNN", 200, 1, 32, gain=4)
    status, output, _ = check(model_of(node_of("RNN", given, ["y"]), given), x=given["x"])
    assert (status, "too wide to tell" in output) == (4, True), output


def test_a_cell_that_is_not_clipped_is_wrong_and_in_the_ledger(check):
    body = "[layer] y = LSTM<hidden_size = 1, clip = 0.5>(x, w, r, , , , c)"
    weights = {"w": np.ones((1, 4, 1)), "r": np.zeros((1, 4, 1)), "c": [[[4.0]]]}
    proto = model("(float[1, 1, 1] x) => (float[1, 1, 1, 1] y)", body, **weights)
    status, output, _ = check(proto, x=np.float32([[[2]]]))
    assert (status, "ort-lstm-does-not-clip-its-cell" in output) == (1, True), output


def quantized(given, dtype, by_channel, **attrs):
    """Signed codes keep to 7 bits, so that no processor saturates their products."""
    found, zero = dict(given), 128 * (dtype == "uint8")
    for name in "wr":
        scale = np.abs(given[name]).max(2 if by_channel else (1, 2)) / (127 if zero else 63)
        codes = np.rint(given[name] / scale.reshape(len(scale), -1, 1)) + zero
        found[name] = codes.swapaxes(1, 2).astype(dtype, order="C")
        found |= {f"{name}_scale": scale, f"{name}_zero": np.full(scale.shape, zero, dtype)}
    node = node_of("LSTM", given, ["y", "h", "c"], **attrs)
    node.op_type, node.domain = "DynamicQuantizeLSTM", "com.microsoft"
    node.input.extend(["w_scale", "w_zero", "r_scale", "r_zero"])
    return node, found


@pytest.mark.parametrize(("dtype", "by_channel"), [("uint8", False), ("int8", True)])
def test_a_quantized_lstm_is_held_to_the_rounding_of_its_state(dtype, by_channel):
    given = arrays("LSTM", 40, 3, 32, 2) | {"lengths": np.int32([30, 2, 17])}
    given["x"][30:] *= 10  # No sequence is that long, so these have no part in the range.
    node, given = quantized(given, dtype, by_channel, direction="bidirectional", clip=3.0)
    assert_sharp(*truth_and_outputs(node, given), 0.05)


def test_a_quantized_lstm_is_sound_in_a_model_and_a_bad_scale_is_named(check):
    node, given = quantized(arrays("LSTM", 20, 1, 16), "uint8", False)
    status, output, _ = check(model_of(node, given), x=given["x"])
    assert status == 0, output
    with pytest.raises(ValueError, match=r"^W_scale must have shape \(1,\) or \(1, 64\)"):
        Truth.of(case_of([node], 20, given | {"w_scale": np.ones(3, np.float32)}, ["y"]))
