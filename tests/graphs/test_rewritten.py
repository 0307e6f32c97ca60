"""A rewritten graph is held to its original."""

import numpy as np
import onnx
import pytest

from conformance.core.outcome import Outcome
from conformance.graphs.onnx.rewritten import Unjudged, overlooked_flaw, verdict_on
from conformance.judging.judge import judge
from tests.graphs.written import expectation, of

X = {"x": [-3.25, -0.7, 0.1, 1.0000001, 2.5, 1000.3]}
HALVES = {"x": of("float16", [-3.25, 0.1, 700])}
WHOLE = {"x": of("int32", [-7, -1, 3, 2**24 + 1])}
TWO = {"c": of("int32", 2)}
OPEN = {"x": of("float32", [[1, 2, 3], [4, 5, 6]], axes=["n", 3])}

HONEST = {
    "a product is distributed over terms that cancel": (
        X,
        ("t = Add(x, a); y = Mul(t, b)", {"a": -1, "b": 0.3}),
        ("t = Mul(x, b); y = Add(t, a)", {"a": -0.3, "b": 0.3}),
    ),
    "a large offset that cancels is dropped": (
        X,
        ("t = Add(x, a); u = Sub(t, a); y = Mul(u, b)", {"a": 100, "b": 2}),
        ("y = Mul(x, b)", {"b": 2}),
    ),
    "a division becomes a product": (
        X,
        ("y = Div(x, a)", {"a": 3}),
        ("y = Mul(x, a)", {"a": 1 / 3}),
    ),
    "a sigmoid becomes a tanh, which loses only the smallest results": (
        {"x": [-20, -9, 0.5, 3]},
        ("y = Sigmoid(x)", {}),
        ("a = Mul(x, h); b = Tanh(a); c = Mul(b, h); y = Add(c, h)", {"h": 0.5}),
    ),
    "a folded factor is subnormal": (
        HALVES,
        ("t = Mul(x, a); y = Mul(t, a)", {"a": of("float16", 0.003)}),
        ("y = Mul(x, a)", {"a": of("float16", 9e-6)}),
    ),
    "a norm's default epsilon is folded as it is documented": (
        {"x": of("float64", [[1.5], [-2]])},
        (
            "y = BatchNormalization(x, a, b, b, a)",
            {"a": of("float64", [1]), "b": of("float64", [0])},
        ),
        ("y = Mul(x, a)", {"a": of("float64", (1 + 1e-5) ** -0.5)}),
    ),
    "a pool's sum is folded as a mean times its size": (
        {},
        ("y = LpPool(a, kernel_shape=[3], pads=[2, 0], p=1)", {"a": [[[6.873594]]]}),
        ("y = Identity(a)", {"a": [[[6.8735943]]]}),
    ),
    "the padding of an empty image moves into its convolution": (
        {"x": of("float32", [[[]]])},
        (
            "t = Pad(x, p); y = Conv(t, w, b)",
            {"p": of("int64", [0, 0, 1] * 2), "w": [[[2]]], "b": [3]},
        ),
        ("y = Conv(x, w, b, pads=[1, 1])", {"w": [[[2]]], "b": [3]}),
    ),
    "a cast to a wider type and back is dropped": (
        X,
        ("t = Cast(x, to='float64'); y = Cast(t, to='float32')", {}),
        ("y = Identity(x)", {}),
    ),
}
FAULTY = {
    "a folded factor overflows": (
        {"x": [1e-30, -2e-30]},
        ("t = Mul(x, a); y = Mul(t, a)", {"a": 1e25}),
        ("y = Mul(x, a)", {"a": "inf"}),
        "inf",
    ),
    "another order overflows on the way": (
        HALVES,
        ("t = Div(x, a); y = Mul(t, a)", {"a": of("float16", 200)}),
        ("t = Mul(x, a); y = Div(t, a)", {"a": of("float16", 200)}),
        "inf",
    ),
    "another order cancels the result away": (
        {"x": [1.25, -0.3]},
        ("t = Sub(a, a); y = Mul(x, b)", {"a": 1e8, "b": 1}),
        ("t = Add(x, a); y = Sub(t, a)", {"a": 1e8}),
        "value",
    ),
    "a factor that is nearly 1 is dropped": (
        X,
        ("y = Mul(x, a)", {"a": 1.00001}),
        ("y = Identity(x)", {}),
        "value",
    ),
    "a cast to a narrower type and back is dropped": (
        X,
        ("t = Cast(x, to='float16'); y = Cast(t, to='float32')", {}),
        ("y = Identity(x)", {}),
        "value",
    ),
    "integers are regrouped as reals would be": (
        WHOLE,
        ("t = Div(x, c); y = Mul(t, c)", TWO),
        ("y = Identity(x)", {}),
        "value",
    ),
    "a comparison changes at its threshold": (
        X,
        ("t = Less(x, a); y = Not(t)", {"a": 2.5}),
        ("y = Greater(x, a)", {"a": 2.5}),
        "value",
    ),
    "a broadcast is dropped": (
        X,
        ("y = Add(x, a)", {"a": [[0]]}),
        ("y = Identity(x)", {}),
        "shape",
    ),
}


def symptoms(original, model):
    content = model if isinstance(model, bytes) else model.SerializeToString()
    return [each.symptom for each in verdict_on(content, original)[1].divergences]


def both(inputs, before, after):
    original, rewritten = (expectation(nodes, inputs, own) for nodes, own in (before, after))
    return symptoms(original, rewritten.program)


@pytest.mark.parametrize("name", HONEST)
def test_what_is_the_same_in_real_numbers_is_no_finding(name):
    assert both(*HONEST[name]) == []


@pytest.mark.parametrize("name", FAULTY)
def test_what_changes_or_loses_the_result_is_one(name):
    *graphs, symptom = FAULTY[name]
    assert symptom in both(*graphs)


def _axis(value, at):
    return value.type.tensor_type.shape.dim[at]


def _renamed(graph):
    graph.output[0].name = graph.node[-1].output[0] = "z"


@pytest.mark.parametrize(
    ("change", "found"),
    [
        (_renamed, ["interface"]),
        (lambda graph: graph.output.reverse(), ["interface"]),
        (lambda graph: graph.output.pop(), ["interface"]),
        (lambda graph: setattr(_axis(graph.input[0], 0), "dim_value", 2), ["interface"]),
        (lambda graph: setattr(_axis(graph.output[0], 0), "dim_value", 1), ["interface"]),
        (lambda graph: setattr(graph.input[0].type.tensor_type, "elem_type", 11), ["interface"]),
        (lambda graph: setattr(_axis(graph.input[0], 0), "dim_param", "batch"), []),
    ],
)
def test_a_caller_must_see_the_same_interface(change, found):
    original = expectation("t = Relu(x); y = Neg(t)", OPEN, outputs=["y", "t"])
    change((model := onnx.load_from_string(original.program)).graph)
    assert symptoms(original, model) == found


@pytest.mark.parametrize(
    ("nodes", "found"),
    [("y = MatMul(c, x)", []), ("t = Transpose(x); y = Add(t, c)", ["interface"])],
)
def test_an_axis_may_get_a_size_only_if_the_graph_takes_no_other(nodes, found):
    original = expectation(nodes, OPEN, {"c": [1, 2]})
    _axis((model := onnx.load_from_string(original.program)).graph.input[0], 0).dim_value = 2
    assert symptoms(original, model) == found


def test_an_outputs_declared_rank_may_force_an_axis():
    original = expectation("y = Squeeze(x)", {"x": of("float32", [1], axes=["n"])})
    _axis((model := onnx.load_from_string(original.program)).graph.input[0], 0).dim_value = 1
    assert symptoms(original, model) == []


@pytest.mark.parametrize(("factor", "found"), [(0, ["interface"]), (1, ["value"])])
def test_a_lost_input_hides_no_wrong_value(factor, found):
    original = expectation("t = Mul(z, c); y = Add(x, t)", {"x": [1], "z": [2]}, {"c": factor})
    assert symptoms(original, expectation("y = Identity(x)", {"x": [1]}).program) == found


def test_a_size_that_is_baked_in_is_a_finding_and_not_a_gap():
    original = expectation("y = Reshape(x, s)", OPEN, {"s": of("int64", [-1])})
    model = onnx.load_from_string(original.program)
    model.graph.initializer[0].int64_data[:], model.graph.initializer[0].raw_data = [3], b""
    model.graph.initializer[0].ClearField("raw_data")
    assert symptoms(original, model) == ["invalid"]


def test_a_convolution_of_too_few_channels_is_a_finding_and_not_a_gap():
    constants = {"c": [[1], [2]], "w": [[[3], [4]]]}
    original = expectation("t = Mul(x, c); y = Conv(t, w)", {"x": [[[1, 2]]]}, constants)
    (model := onnx.load_from_string(original.program)).graph.node[1].input[0] = "x"
    assert symptoms(original, model) == ["invalid"]


def test_a_kernel_longer_than_its_padded_image_is_a_finding_and_not_a_gap():
    original = expectation(
        "y = Conv(x, w, pads=[0, 1], strides=[2])", {"x": [[[1]]]}, {"w": [[[3, 4]]]}
    )
    (model := onnx.load_from_string(original.program)).graph.node[0].attribute[0].ints[1] = 0
    assert symptoms(original, model) == ["invalid"]


def test_an_output_is_not_declared_with_the_name_of_another_size():
    ends = {"a": of("int64", [1]), "b": of("int64", [9])}
    program = expectation("y = Slice(x, a, b)", OPEN, ends, opset=10).program
    assert not _axis(onnx.load_from_string(program).graph.output[0], 0).dim_param


def test_scattered_updates_do_not_broadcast():
    updates = {"v": of("float32", [[7]], axes=["k", "m"])}
    with pytest.raises(ValueError, match="updates"):
        expectation("y = ScatterND(x, i, v)", OPEN | updates, {"i": of("int64", [[0]])})


def test_a_pool_whose_size_onnx_infers_otherwise_is_refused():
    nodes = "t = MaxPool(x, kernel_shape=[1], strides=[2], ceil_mode=1); y = ReduceMax(t)"
    assert expectation(nodes, {"x": [[[1, 2, 3, 4]]]}, opset=22).wiring.values["t"].size == 2
    with pytest.raises(ValueError, match="has the size 3, and 2 in t"):
        expectation(nodes, {"x": [[[1, 2, 3, 4]]]}, opset=17)


@pytest.mark.parametrize(("epsilon", "found"), [(-0.5, []), (-0.25, ["value"])])
def test_a_norm_with_a_negative_epsilon_is_judged(epsilon, found):
    steps = "s = Mul(x, x); m = ReduceMean(s); e = Add(m, c); r = Sqrt(e); y = Div(x, r)"
    original = expectation(steps, {"x": [1, 2]}, {"c": -0.5}, opset=23)
    fused = f"y = RMSNormalization(x, w, epsilon={epsilon})"
    model = expectation(fused, {"x": [1, 2]}, {"w": [1, 1]}, opset=23).program
    assert symptoms(original, model) == found


@pytest.mark.parametrize(
    ("change", "told"),
    [
        (lambda model: model.opset_import.add(domain="ai.onnx", version=11), "opsets 11 and 18"),
        (lambda model: setattr(model.graph.node[0], "name", "y"), "2 nodes have the name y"),
        (lambda model: setattr(model.graph.initializer[0], "raw_data", bytes(8)), "cannot be read"),
    ],
)
def test_what_no_runtime_loads_is_not_valid(change, told):
    program = expectation("t = Add(x, c); y = Relu(t)", X, {"c": 1}).program
    change(model := onnx.load_from_string(program))
    assert told in overlooked_flaw(model.SerializeToString())
    assert not overlooked_flaw(program)


def test_a_sparse_constant_gets_no_verdict():
    original = expectation("y = Add(x, c)", {"x": [1]}, {"c": [2]})
    graph = (model := onnx.load_from_string(original.program)).graph
    places = onnx.numpy_helper.from_array(np.array([0]))
    sparse = onnx.helper.make_sparse_tensor(graph.initializer.pop(), places, [1])
    graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c"], sparse_value=sparse))
    with pytest.raises(Unjudged, match="Constant"):
        symptoms(original, model)


def test_a_node_without_a_reference_gets_no_verdict():
    original = expectation("y = Relu(x)", X)
    model = onnx.load_from_string(original.program)
    model.graph.node[0].domain = "mine"
    with pytest.raises(Unjudged, match=r"mine\.Relu"):
        symptoms(original, model)


@pytest.mark.parametrize(("step", "is_wrong"), [("Mul(x, c)", False), ("Identity(x)", True)])
def test_a_limit_may_be_rounded_only_if_a_factor_could_move_past_it(step, is_wrong):
    truth = expectation(
        f"t = {step}; y = Clip(t, None, top)", {"x": [9]}, {"c": 3, "top": 0.4}
    ).truth
    beside = np.nextafter(np.float32([0.4]), np.float32(0))
    assert bool(judge(truth, Outcome(outputs=(beside,)), sharp=False).divergences) == is_wrong


def test_a_graph_with_an_inner_rank_that_onnx_infers_otherwise_is_refused():
    with pytest.raises(ValueError, match=r"infers 2 axes for t|not valid ONNX"):
        expectation(
            "t = Squeeze(x, axes=[2, 1]); y = Transpose(t, perm=[0])", {"x": [[[1]]]}, opset=9
        )
