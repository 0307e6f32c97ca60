"""Generated inputs keep a graph finite and alive, and are of the kinds that it takes."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from conformance.model.graph import plain
from conformance.model.graph.reading import graph_of
from conformance.model.inputs import generated_inputs
from tests.small_models import checker, encoder, model

WEIGHT = np.random.default_rng(0).normal(0, 0.1, (8, 4))
ONE, TWO = "(float[4, 8] x) => (float y)", "(float[4, 8] x, float[4, 8] z) => (float y)"
DIVISION = model(
    "(float[8] x, int64[8] i) => (float[8] y)",
    "c = Cast<to = 7>(x) d = Div(c, i) f = Cast<to = 1>(d) y = Tanh(f)",
)
ROOT = model(ONE, "s = Sqrt(x) a = MatMul(s, w) y = Mul(a, a)", w=WEIGHT * 10_000)
HOSTILE = {
    "root": ROOT,
    "logarithm of a logarithm": model(ONE, "a = Log(x) y = Log(a)"),
    "root of a negation": model(ONE, "a = Neg(x) y = Sqrt(a)"),
    "inverse sine": model(ONE, "y = Asin(x)"),
    "logit": model(ONE, "a = Sub(one, x) b = Div(x, a) y = Log(b)", one=1.0),
    "root of a product": model(TWO, "a = Mul(x, z) y = Sqrt(a)"),
    "root of a difference": model(TWO, "a = Sub(x, z) y = Sqrt(a)"),
    "two domains": model(TWO, "a = Acosh(x) b = Atanh(z) y = Add(a, b)"),
    "overflow": model(ONE, "a = Mul(x, k) y = Exp(a)", k=200.0),
    "dead relu": model(ONE, "a = Sub(x, k) y = Relu(a)", k=10.0),
    "dead branch": model(ONE, "a = Sub(x, k) b = Relu(a) c = Tanh(b) y = Mul(c, x)", k=10.0),
    "nothing selected": model(ONE, "a = Greater(x, k) i = NonZero(a) y = Cast<to = 1>(i)", k=9.0),
    "integer divisor": DIVISION,
    "remainder": model("(int64[8] i, int64[8] j) => (int64 y)", "a = Add(i, k) y = Mod(a, j)", k=7),
    "real divisor": model(
        "(float[8] x, int64[8] i) => (float y)", "a = Cast<to = 1>(i) y = Div(x, a)"
    ),
    "shape": model("(float[3] x, int64[4] s) => (float y)", "y = Expand(x, s)"),
    "repeats": model("(float[2, 2, 2, 2] x, int64[4] n) => (float y)", "y = Tile(x, n)"),
    "reshape": model("(float[7, 11] x, int64[2] s) => (float y)", "y = Reshape(x, s)"),
    "slice": model("(float[8] x, int64[1] a, int64[1] b) => (float y)", "y = Slice(x, a, b)"),
    "range": model("(int64 a, int64 b, int64 c) => (int64 y)", "y = Range(a, b, c)"),
    "computed index": model(
        "(float[4, 3] x, int64[8] i) => (float y)", "a = Add(i, k) y = Gather(x, a)", k=3
    ),
}


def drawn(proto, *options, seed=0):
    return generated_inputs(graph_of(proto.SerializeToString()), options, seed)


def passing_on(declared):
    ends = ([helper.make_value_info(name, declared)] for name in "xy")
    return helper.make_model(
        helper.make_graph([helper.make_node("Identity", ["x"], ["y"])], "g", *ends)
    )


@pytest.fixture
def walks(monkeypatch):
    """Has an item for each evaluation of a graph."""
    found, walk = [], plain.walk
    monkeypatch.setattr(plain, "walk", lambda *given: found.append(1) or walk(*given))
    return found


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", HOSTILE)
def test_the_output_is_finite_and_alive(name, seed):
    inputs = drawn(HOSTILE[name], seed=seed)
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        (y,) = ReferenceEvaluator(HOSTILE[name]).run(None, inputs)
    assert np.isfinite(y).all()
    assert len(np.unique(y)) > 1 or (y.size == 1 and name in ("slice", "range"))


def test_only_the_input_at_fault_is_drawn_again():
    sound, rooted = (drawn(model(TWO, f"a = {op}(z) y = Add(x, a)")) for op in ("Tanh", "Sqrt"))
    assert (sound["x"] == rooted["x"]).all()
    assert sound["z"].min() < 0 < rooted["z"].min()


def test_the_seed_alone_decides():
    first, again, other = (drawn(ROOT, seed=seed)["x"].tobytes() for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("fill", [-np.inf, np.finfo(np.float32).min])
def test_a_mask_is_no_harm_and_keeps_its_zeros(fill, walks):
    masked = model(
        "(float[4, 8] x, int64[4, 8] mask) => (float y)",
        "keep = Cast<to = 9>(mask) a = Where(keep, zero, fill) b = Add(x, a) c = Add(b, a) y = Softmax(c)",
        zero=0.0,
        fill=np.float32(fill),
    )
    assert set(drawn(masked)["mask"].flat) == {0, 1}
    assert len(walks) == 1


@pytest.mark.parametrize("proto", [encoder(), model(ONE, "a = mine.Own(x) y = Sqrt(a)")])
def test_a_graph_is_evaluated_once_where_no_other_draw_is_called_for(proto, walks):
    drawn(proto)
    assert len(walks) == 1


def test_overflow_in_float16_is_left_for_the_check_to_find():
    half = model("(float16[64] x) => (float16 y)", "a = Mul(x, k) y = Mul(a, a)", k=np.float16(300))
    assert np.abs(drawn(half)["x"]).max() > 1


def test_where_no_draw_helps_a_large_model_is_given_up_soon(walks):
    hopeless = model("(float[n] x) => (float y)", "a = Abs(x) b = Neg(a) y = Log(b)")
    assert drawn(hopeless, "n=2000000")["x"].min() < -3
    assert len(walks) <= 5


def test_an_empty_shape_is_given_as_asked():
    assert drawn(model("(float[n, 4] x) => (float y)", "y = Exp(x)"), "x=0x4")["x"].shape == (0, 4)


@pytest.mark.parametrize(
    "name", ["INT4", "UINT4", "FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT8E8M0", "FLOAT4E2M1", "BFLOAT16"]
)
def test_a_narrow_type_is_drawn_finite_and_varied(name):
    element = getattr(TensorProto, name)
    x = drawn(passing_on(helper.make_tensor_type_proto(element, [64])))["x"]
    assert x.dtype == helper.tensor_dtype_to_np_dtype(element)
    assert np.isfinite(x.astype(float)).all()
    assert len(np.unique(x.astype(float))) > 4


def test_sequences_and_optionals_hold_tensors_of_the_asked_shape():
    tensor = helper.make_tensor_type_proto(TensorProto.FLOAT, ["n", 2])
    maybe = helper.make_optional_type_proto(helper.make_sequence_type_proto(tensor))
    x = drawn(passing_on(maybe), "n=5")["x"]
    assert [(each.shape, each.dtype) for each in x] == [((5, 2), np.float32)] * 3
    assert x[0].tobytes() != x[1].tobytes()
    assert drawn(passing_on(helper.make_optional_type_proto(tensor)))["x"].shape == (1, 2)


@pytest.mark.parametrize(
    ("signature", "body"),
    [
        ("(string[8] x) => (float y)", "y = Cast<to = 1>(x)"),
        (
            "(string[8] x) => (int64 y)",
            'y = ai.onnx.ml.LabelEncoder<keys_strings = ["a", "é"], values_int64s = [1, 2]>(x)',
        ),
        (
            "(map(string, float) x) => (float y)",
            'y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["age", "height"]>(x)',
        ),
        (
            "(map(int64, float) x) => (float y)",
            "y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [70, 80]>(x)",
        ),
    ],
)
def test_strings_and_keys_are_those_that_the_model_knows(signature, body):
    from conformance.backends.onnx.ort import onnxruntime

    proto = model(signature, body)
    proto.opset_import.append(onnx.helper.make_opsetid("ai.onnx.ml", 3))
    proto.graph.output[0].type.tensor_type.ClearField("shape")
    (y,) = onnxruntime.InferenceSession(proto.SerializeToString()).run(None, drawn(proto))
    assert len(np.unique(y)) > 1
    assert not np.isin(y, (0, -1)).any()


@pytest.mark.slow
def test_the_runtime_is_not_blamed_for_a_divisor_of_0(command, tmp_path):
    status, output, _ = checker(command, tmp_path)(DIVISION)
    assert status == 0, output


@pytest.mark.slow
def test_an_overflow_after_a_root_is_seen(command, tmp_path):
    status, output, _ = checker(command, tmp_path)(ROOT, "--dtype", "float16")
    assert (status, "overflows" in output) == (1, True), output
