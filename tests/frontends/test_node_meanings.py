"""A node means what ONNX's text says, for values of every type, and a correct runtime is not accused."""

from collections import Counter

import numpy as np
import onnx
import pytest

from benchmarks import onnx_cases
from conformance.core.values import as_array, flattened, is_same
from conformance.frontends.onnx import exact
from conformance.frontends.onnx.evaluation import evaluated
from tests.helpers import ROOT
from tests.small_models import checker, model, wrong

pytestmark = pytest.mark.slow

PLANTED = f"--backend={ROOT}/benchmarks/planted.py"
ROWS = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)


@pytest.fixture
def check(command, tmp_path):
    return checker(command, tmp_path)


def value_of(given):
    is_proto = isinstance(given, onnx.TensorProto)
    return as_array(onnx.numpy_helper.to_array(given) if is_proto else given)


def test_the_nodes_that_round_nothing_give_the_answers_of_onnxs_cases():
    counts = Counter()
    for case in onnx_cases.node_cases():
        (inputs, outputs), graph = case.data_sets[0], case.model.graph
        given = dict(zip((each.name for each in graph.input), map(value_of, inputs), strict=True))
        takes_reals = any("float" in each.dtype.name for each in given.values())
        if len(graph.node) > 1 or not exact.rule_of(graph.node[0], takes_reals):
            continue
        try:
            found = evaluated(graph.node, case.model.opset_import[0].version, given)
        except ValueError:
            counts["refused"] += 1
            continue
        for declared, expected in zip(graph.output, map(value_of, outputs), strict=True):
            ours = found[declared.name]
            assert np.array_equal(flattened(ours), flattened(expected)) or is_same(
                ours, expected
            ), case.name
            assert ours.dtype == expected.dtype, case.name
        counts["same"] += 1
    assert counts["same"] > 30 * counts["refused"]


@pytest.mark.nightly
@pytest.mark.parametrize("part", range(4))
def test_none_of_onnxs_cases_breaks_the_check_or_accuses_a_right_answer(part):
    found = list(onnx_cases.checked(onnx_cases.node_cases()[part::4]))
    right = [each for each in found if each.is_right]
    assert [each.text for each in right if each.outcome in ("wrong", "refused")] == []
    assert sum(each.outcome == "sound as far as checked" for each in right) > len(right) / 2


SOUND = {
    "unsorted axes": ("float[3, 4]", "y = Unsqueeze<axes = [2, 0]>(x)", 11, ROWS, {}),
    "a backward slice from before the start": (
        "float[3, 4]",
        "y = Slice(x, start, end, axis, step)",
        13,
        ROWS,
        {"start": [-100], "end": [-200], "axis": [0], "step": [-1]},
    ),
    "an old mask": ("float[3, 4]", "a, m = Dropout(x) y = Add(a, m)", 7, ROWS, {}),
    "a whole base": ("int64[2]", "y = Pow(x, two)", 15, np.int64([3, 7]), {"two": 2.0}),
    "a root of a whole base": (
        "int32[2]",
        "y = Pow(x, half)",
        15,
        np.int32([3, 17]),
        {"half": 0.5},
    ),
    "a clip on one side": (
        "float[2]",
        "y = Clip(x, low)",
        13,
        np.float32([np.inf, 1]),
        {"low": 0.0},
    ),
    "an old resize that shrinks": (
        "float[1, 1, 3, 16]",
        "y = Resize(x, scales)",
        10,
        np.arange(48, dtype=np.float32).reshape(1, 1, 3, 16),
        {"scales": [1, 1, 2, 0.7]},
    ),
    "a slope of more axes": ("float[4]", "y = PRelu(x, slope)", 16, ROWS[0], {"slope": [[0.3]]}),
    "a cut into the padding": (
        "float[3, 4]",
        "y = Pad(x, pads, one)",
        13,
        ROWS,
        {"pads": [0, -5, 0, 3], "one": 1.0},
    ),
    "a quotient cut toward 0": (
        "int64[2]",
        "y = Div(x, two)",
        14,
        np.int64([-7, 2**62 + 3]),
        {"two": 2},
    ),
    "a cast that is mostly undefined, and then hidden": (
        "float[40]",
        "a = Log(x) i = Cast<to = 7>(a) c = Greater(x, half) y = Where(c, i, none)",
        18,
        np.float32(np.maximum(np.arange(40) - 30, 0)),
        {"half": 0.5, "none": 0},
    ),
    "a label": (
        "float[3, 4]",
        "i = ArgMax<axis = 1>(x) y = Gather(labels, i)",
        18,
        ROWS,
        {"labels": np.array(["ant", "bee", "cat", "dög"], object)},
    ),
    "a branch that only moves data": (
        "float[3, 4]",
        """a = Tanh(x) y = If<then_branch = t () => (float[4, 3] r) { r = Transpose(a) },
            else_branch = e () => (float[3, 4] s) { s = Identity(a) }>(holds)""",
        18,
        ROWS,
        {"holds": True},
    ),
    "a sequence": ("float[3, 4]", "a = Tanh(x) y = SplitToSequence(a)", 18, ROWS, {}),
    "through a sequence": (
        "float[3, 4]",
        "s = SplitToSequence(x) a = SequenceAt(s, last) y = Cos(a)",
        18,
        ROWS,
        {"last": -1},
    ),
    "an optional": ("float[3, 4]", "a = Tanh(x) y = Optional(a)", 18, ROWS, {}),
    "a map": (
        "float[3, 4]",
        "a = Softmax(x) y = ai.onnx.ml.ZipMap<classlabels_int64s = [5, 3, 2, 7]>(a)",
        18,
        ROWS,
        {},
    ),
}


def typed(kind, body, opset, **weights):
    """With the output that ONNX infers."""
    proto = model(f"({kind} x) => (float y)", body, opset, **weights)
    proto.ir_version = 10
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 2))
    proto.graph.output[0].ClearField("type")
    return onnx.shape_inference.infer_shapes(proto)


@pytest.mark.parametrize("name", SOUND)
def test_onnxruntime_is_sound_on(name, check):
    kind, body, opset, x, weights = SOUND[name]
    status, output, found = check(typed(kind, body, opset, **weights), x=x)
    assert (status, found["noted_layers"]) == (0, []), output
    assert "rests on" not in output


@pytest.mark.parametrize("name", ["a label", "a sequence", "a map"])
def test_a_runtime_module_gives_such_values_too_and_their_faults_show(name, check, tmp_path):
    kind, body, opset, x, weights = SOUND[name]
    assert check(typed(kind, body, opset, **weights), PLANTED, x=x)[0] == 0
    (tmp_path / "reversing.py").write_text(
        "import onnxruntime\n"
        "def load_onnx(model):\n"
        "    session = onnxruntime.InferenceSession(model)\n"
        "    names = [each.name for each in session.get_outputs()]\n"
        "    return lambda inputs: [\n"
        "        a[::-1] if n == 'y' else a for n, a in zip(names, session.run(None, inputs))\n"
        "    ]\n"
    )
    status, output, found = check(None, "--backend=reversing.py", x=np.eye(3, 4, dtype=np.float32))
    assert (status, len(wrong(found))) == (1, 1), output


@pytest.mark.parametrize(("faults", "expected"), [({}, 0), ({"norm": "0.1% off"}, 1)])
def test_a_float64_norm_has_its_first_stage_in_float32(faults, expected, check, plant):
    plant(**faults)
    body = "[norm] y = GroupNormalization<num_groups = 2>(x, scale, scale)"
    proto = model("(double[2, 4, 9] x) => (double[2, 4, 9] y)", body, 21)
    proto.graph.initializer.append(
        onnx.numpy_helper.from_array(np.random.default_rng(0).normal(size=4), "scale")
    )
    status, output, _ = check(proto, PLANTED)
    assert status == expected, output


def test_whole_numbers_are_computed_exactly_and_headed_by_their_dtype(check):
    proto = typed("int64[2]", "[total] y = ReduceSum(x)", 17)
    status, output, found = check(proto, x=np.int64([5, 1]))
    assert (status, found["dtype"], found["layers"]["judged"]) == (0, "int64", 1)
    status, output, found = check(proto, x=np.int64([2**53, 1]))
    assert (status, wrong(found)) == (1, [["total"]])
    assert "got 9007199254740992, expected 9007199254740993" in output
    status, output, _ = check(proto, x=np.int64([2**62, 2**62]))
    assert (status, "does not fit int64" in output) == (4, True)


@pytest.mark.parametrize("backend", ["--backend=ort", PLANTED])
@pytest.mark.parametrize("code", ["INT4", "UINT4", "INT8"])
def test_quantized_tensors_are_judged(code, backend, check, plant):
    body = """
        a = Tanh(x) q = QuantizeLinear(a, step, zero)
        [back] d = DequantizeLinear(q, step, zero) y = Cos(d)
    """
    proto = model("(float[3, 4] x) => (float[3, 4] y)", body, 21, step=0.1)
    proto.ir_version = 10
    proto.graph.initializer.append(
        onnx.helper.make_tensor("zero", getattr(onnx.TensorProto, code), [], [1])
    )
    status, output, found = check(proto, backend, x=ROWS)
    assert (status, found["layers"]) == (0, {"judged": 4, "moved": 0, "unjudged": 0}), output
    if backend == PLANTED:
        plant(back="0.1% off")
        assert [nodes[-1] for nodes in wrong(check(proto, backend, x=ROWS)[2])] == ["back"]


def test_exposing_tensors_does_not_make_the_optimiser_quantize_a_weight_anew(check):
    body = """
        w = DequantizeLinear<axis = 0>(codes, steps) q = QuantizeLinear(x, step, zero)
        a = DequantizeLinear(q, step, zero) b = Conv(a, w) r = QuantizeLinear(b, step, zero)
        c = DequantizeLinear(r, step, zero) y = Add(a, c)
    """
    codes, steps = (
        np.random.default_rng(0).integers(-60, 60, (4, 4, 1, 1)).astype(np.int8),
        [1e-4, 1e-3, 3e-3, 1e-2],
    )
    weights = {"codes": codes, "steps": steps, "step": 0.05, "zero": np.int8(0)}
    status, output, _ = check(
        model("(float[1, 4, 5, 5] x) => (float[1, 4, 5, 5] y)", body, **weights)
    )
    assert status == 0, output


def test_a_runtime_that_cannot_be_handed_a_value_is_not_accused(check):
    kind, body, opset, x, weights = SOUND["a sequence"]
    status, output, _ = check(typed(kind, body, opset, **weights), "--backend=openvino", x=x)
    assert (status, "y is no tensor of ordinary numbers" in output) == (4, True), output


def test_a_node_is_not_taken_for_an_op_that_lacks_one_of_its_attributes():
    given = {"a": ROWS[:, :3], "b": ROWS[0, :3]}
    rows, columns = (
        onnx.helper.make_node("Add", ["a", "b"], ["y"], broadcast=1, **axis)
        for axis in ({}, {"axis": 1})
    )
    assert np.allclose(evaluated([rows], 6, given)["y"].value, given["a"] + given["b"])
    with pytest.raises(ValueError, match="add has no axis"):
        evaluated([columns], 6, {"a": np.ones((3, 3, 3), np.float32), "b": given["b"]})


@pytest.mark.parametrize("count", [1, 2])
def test_a_suppression_that_keeps_too_few_is_wrong(count, check, tmp_path):
    (tmp_path / "dropping.py").write_text(
        "import onnxruntime\n"
        "def load_onnx(model):\n"
        "    session = onnxruntime.InferenceSession(model)\n"
        f"    return lambda inputs: [a[:{count}] for a in session.run(None, inputs)]\n"
    )
    boxes = np.arange(12.0).reshape(1, 3, 4)
    body = "[keep] y = NonMaxSuppression(boxes, x, limit)"
    proto, x = typed("float[1, 1, 3]", body, 11, boxes=boxes, limit=[9]), ROWS[None, :1, :3]
    assert check(proto, x=x)[0] == 0
    status, output, found = check(proto, "--backend=dropping.py", x=x)
    assert (status, wrong(found)) == (1, [["keep"]]), output
