"""Is a rewritten model the same function, and if not, where do the two part?"""

import numpy as np
import pytest

from conformance.core.errors import UsageError
from conformance.model.comparing.interfaces import check_interfaces
from conformance.model.graph.reading import graph_of
from tests.model.comparing import models
from tests.model.comparing.models import (
    IDS,
    IMAGES,
    ROWS,
    network,
    perceptron,
    renamed,
    with_node,
    with_weight,
)
from tests.small_models import encoder, model

pytestmark = pytest.mark.slow

SIGNATURE = "(float[24, 32] x) => (float[24, 32] y)"
WEIGHT = np.random.default_rng(0).normal(0, 0.2, (32, 32))


@pytest.mark.parametrize(
    ("original", "inputs"),
    [(network(), IMAGES), (encoder(), IDS), (perceptron(), ROWS)],
    ids=["convolutions", "encoder", "perceptron"],
)
def test_an_optimised_and_renamed_model_is_the_same(original, inputs, compare):
    converted = renamed(models.optimised(original))
    assert [n.op_type for n in converted.graph.node] != [n.op_type for n in original.graph.node]
    found = compare(converted, original, *inputs)
    assert (found.verdict, found.parts_at, found.ranking) == ("same", (), ())


def test_a_scale_that_is_moved_across_layers_is_no_change(compare):
    scales = np.random.default_rng(1).uniform(0.1, 10, 32)
    moved = with_weight(perceptron(), "w1", lambda w: w * scales)
    moved = with_weight(
        with_weight(moved, "b1", lambda b: b * scales), "w2", lambda w: w / scales[:, None]
    )
    assert compare(moved, perceptron(), ROWS[0]).verdict == "same"


def test_a_table_that_was_folded_in_float32_is_no_change(compare):
    angles = np.arange(24, dtype=np.float32)[:, None] * np.geomspace(1, 300, 32, dtype=np.float32)
    original = model(
        SIGNATURE,
        "a = Mul(places, rates) b = Sin(a) y = Mul(x, b)",
        places=np.arange(24.0)[:, None],
        rates=np.geomspace(1, 300, 32, dtype=np.float32),
    )
    assert (
        compare(model(SIGNATURE, "y = Mul(x, b)", b=np.sin(angles)), original, ROWS[0]).verdict
        == "same"
    )


@pytest.mark.parametrize(
    ("change", "node", "told"),
    [
        (
            lambda m: with_node(m, "gelu_1", approximate="tanh"),
            "gelu_1",
            "approximate is tanh, and was none",
        ),
        (lambda m: with_node(m, "norm_0", epsilon=1e-5), "norm_0", "its epsilon is 1e-05"),
        (lambda m: with_node(m, "weights_2", axis=1), "weights_2", "its axis is 1, and was -1"),
        (lambda m: with_node(m, "gelu_0", "Relu"), "gelu_0", ""),
        (
            lambda m: with_node(m, "sum_1", inputs=["a1", "i1"]),
            "sum_1",
            "input 0 is the original's a1, and was x1",
        ),
        (lambda m: with_node(m, "sum_2", "Sub"), "sum_2", ""),
        (lambda m: with_node(m, "down_1", inputs=["b1", "down"]), "down_1", ""),
        (
            lambda m: with_weight(m, "table", lambda t: t * 1.0001),
            "embed",
            "elements of its constant table differ",
        ),
    ],
    ids=["approximation", "epsilon", "axis", "type", "wiring", "last", "dropped", "weight"],
)
def test_a_change_is_named_and_nothing_after_it(change, node, told, compare):
    found = compare(renamed(change(encoder())), encoder(), *IDS)
    assert (found.verdict, found.parts_at) == ("differs", (node,))
    assert told in found.partings[0].detail
    assert found.partings[0].effect > 0


def test_each_of_several_changes_is_a_finding(compare):
    changed = with_node(with_node(encoder(12), "gelu_0", "Relu"), "weights_9", axis=1)
    found = compare(renamed(with_node(changed, "gelu_10", approximate="tanh")), encoder(12), IDS[0])
    assert [each.nodes for each in found.partings] == [("gelu_0",), ("weights_9",), ("gelu_10",)]


@pytest.mark.parametrize(
    "body",
    [
        "[first] a = {}(x) [second] b = {}(a, w) y = Tanh(b)",
        "[first] a = {}(x) c = Mul(x, w) [second] b = {}(c, w) s = Add(a, b) y = Tanh(s)",
    ],
    ids=["in a row", "side by side"],
)
def test_changes_with_no_shared_tensor_between_them_are_told_apart(body, compare):
    original, converted = (
        model(SIGNATURE, body.format(*kinds), w=WEIGHT[0])
        for kinds in (("Sin", "Add"), ("Cos", "Sub"))
    )
    found = compare(renamed(converted), original, ROWS[0])
    assert [(each.nodes, each.original) for each in found.partings] == [
        (("first",), ("first",)),
        (("second",), ("second",)),
    ]


def test_a_row_that_no_input_looks_up_is_compared_too(compare):
    changed = with_weight(encoder(), "table", lambda t: t * (np.arange(50) < 49)[:, None])
    (parting,) = compare(changed, encoder(), {"ids": IDS[0]["ids"] % 49}).partings
    assert (parting.nodes, parting.error) == (("embed",), 0)
    assert "32 of the 1,600 elements" in parting.detail


def test_a_change_in_a_loop_is_one_finding(compare):
    found = compare(models.looping("Sin"), models.looping("Tanh"), ROWS[0])
    assert [each.nodes for each in found.partings] == [("inner",)]


def test_a_class_that_stays_does_not_vouch_for_its_scores(compare):
    def choosing(body, weight=WEIGHT):
        body = f"[score] a = MatMul(x, w) {body} y = ArgMax<axis = 1>(b)"
        return model("(float[1, 32] x) => (int64[1, 1] y)", body, w=weight)

    original, row = choosing("b = Softmax(a)"), {"x": ROWS[0]["x"][:1]}
    assert compare(choosing("b = Identity(a)"), original, row).verdict == "same"
    found = compare(choosing("b = Softmax(a)", WEIGHT + np.eye(32) / 100), original, row)
    assert found.verdict == "not checked"
    assert "score (MatMul)" in found.gaps[0]


def test_a_folded_norm_and_a_dropped_relu6_are_no_change(compare):
    rng, body = np.random.default_rng(0), "a = Conv(x, w) b = BatchNormalization(a, g, g, g, g)"
    weights = {"w": rng.normal(0, 0.1, (8, 3, 3, 3)), "g": rng.uniform(0.5, 1, 8)}
    signature = "(float[2, 3, 12, 12] x) => (float[2, 8, 10, 10] y)"
    original = model(
        signature, f"{body} c = Clip(b, zero, six) y = Sigmoid(c)", zero=0.0, six=6.0, **weights
    )
    converted = models.static(models.optimised(original, "BASIC"), IMAGES)
    assert compare(converted, original, IMAGES[0]).verdict == "within budget"


def test_files_that_may_be_the_wrong_way_round_are_told_so(compare):
    found = compare(perceptron(), models.dynamic(perceptron()), ROWS[0])
    assert "wrong way round" in found.notes[0]


def test_an_output_of_another_kind_is_a_wrong_call():
    signatures = (SIGNATURE, SIGNATURE.replace("float[24, 32] y", "int64[24, 32] y"))
    graphs = (graph_of(model(each, "y = Identity(x)").SerializeToString()) for each in signatures)
    with pytest.raises(UsageError, match=r"'y' is float32.* in the original, and int64"):
        check_interfaces(*graphs)


def test_a_change_inside_a_fusion_names_the_nodes_of_both(compare):
    fused = models.optimised(with_weight(network(), "var1", lambda v: v + 1e-3))
    (parting,) = compare(renamed(fused), network(), IMAGES[0]).partings
    assert (parting.kind, parting.original) == ("Conv", ("conv_1", "norm_1"))


@pytest.mark.parametrize(
    ("original", "converted"),
    [
        ("[n] a = Relu(x)", "b = Relu(x) [n] a = Mul(b, nearly_one)"),
        ("[n] a = Clip(x, low, high)", "[n] a = Clip(x, low)"),
        (
            "b = MatMul(x, w) [n] a = Reshape(b, shape)",
            "b = MatMul(x, w) [n] c = Transpose(b) a = Reshape(c, shape)",
        ),
        (
            "[n] b = Mul(x, low) c = Add(b, mask) a = Softmax(c)",
            "[n] b = Mul(x, high) c = Add(b, mask) a = Softmax(c)",
        ),
        ("[n] a = Mul(x, sizes)", "[n] a = Mul(x, lost)"),
    ],
    ids=["inserted", "beyond the inputs", "moved", "beside a mask", "beside large values"],
)
def test_a_change_does_not_hide(original, converted, compare):
    sizes = np.where(np.arange(32) < 31, 1e4, 1e-4)
    constants = {"w": WEIGHT, "nearly_one": 1.0001, "low": -9.0, "high": 9.0, "shape": [24, 32]}
    constants |= {
        "mask": np.triu(np.full((24, 32), -3e38), 1),
        "sizes": sizes,
        "lost": sizes * (sizes > 1),
    }
    first, second = (
        model(SIGNATURE, f"{each} y = Neg(a)", **constants) for each in (original, converted)
    )
    found = compare(second, first, ROWS[0])
    assert (found.verdict, found.parts_at[0]) == ("differs", "n")


@pytest.mark.parametrize(
    "convert",
    [
        models.static,
        models.dynamic,
        models.four_bits,
        models.halved,
        lambda m, x: models.static(m, x, "QOperator"),
    ],
    ids=["QDQ", "dynamic", "4 bits", "float16", "QOperator"],
)
def test_a_change_is_told_from_a_loss(convert, compare):
    original = perceptron()
    assert compare(renamed(convert(original, ROWS)), original, ROWS[0]).parts_at == ()
    changed = with_weight(with_node(original, "act_1", alpha=0.29), "w3", lambda w: w * 1.5)
    found = compare(renamed(convert(changed, ROWS)), original, ROWS[0])
    assert (found.verdict, [each.original for each in found.partings]) == (
        "differs",
        [("act_1",), ("product_3",)],
    )


def test_a_wrong_scale_is_a_change(compare):
    converted = models.static(perceptron(), ROWS)
    converted.graph.initializer.append(models.numpy_helper.from_array(np.float32(0.5), "wrong"))
    inputs = ["t1_QuantizeLinear_Output", "wrong", "t1_zero_point"]
    found = compare(
        with_node(converted, "t1_DequantizeLinear", inputs=inputs), perceptron(), ROWS[0]
    )
    assert found.parts_at == ("t1_DequantizeLinear",)


def test_models_with_nothing_in_common_are_told_so(compare):
    found = compare(network(seed=1), network(), IMAGES[0])
    assert (found.verdict, found.is_unrelated) == ("differs", True)
    assert not compare(
        with_node(network(), "conv_0", pads=[2, 2, 0, 0]), network(), IMAGES[0]
    ).is_unrelated


def test_a_change_inside_a_branch_is_found_and_a_branch_that_did_not_run_is_a_gap(compare):
    def branching(kind):
        branches = f"then_branch = t () => (a) {{[inner] a = {kind}(x)}}"
        branches += ", else_branch = e () => (b) {b = Abs(x)}"
        body = f"s = ReduceSum<keepdims = 0>(x) c = Greater(s, zero) y = If<{branches}>(c)"
        return model(SIGNATURE, body, zero=0.0)

    above, below = ({"x": sign * np.abs(ROWS[0]["x"])} for sign in (1, -1))
    found = compare(branching("Sin"), branching("Tanh"), below)
    assert found.verdict == "not checked"
    assert "then_branch" in found.gaps[0]
    assert compare(branching("Sin"), branching("Tanh"), below, above).parts_at == ("inner",)
    assert compare(branching("Tanh"), branching("Tanh"), below, above).verdict == "same"


def test_a_node_without_a_reference_is_a_gap_and_hides_no_change(compare):
    def inverting(last):
        body = f"a = MatMul(x, w) b = com.microsoft.Inverse(a) [last] y = {last}(b)"
        return model("(float[32, 32] x) => (float[32, 32] y)", body, w=np.eye(32) + WEIGHT / 9)

    inputs = {"x": (np.eye(32) + WEIGHT / 9).astype(np.float32)}
    assert compare(inverting("Sin"), inverting("Sin"), inputs).verdict == "not checked"
    assert (
        compare(inverting("Sin"), inverting("Sin"), inputs, trusted=["Inverse"]).verdict == "same"
    )
    assert compare(inverting("Tanh"), inverting("Sin"), inputs).parts_at == ("last",)


def test_outputs_without_a_finite_value_are_no_evidence(compare):
    first, second = (model(SIGNATURE, f"a = Log(x) y = {kind}(a)") for kind in ("Sin", "Cos"))
    assert compare(first, second, {"x": -np.abs(ROWS[0]["x"])}).verdict == "not checked"


def test_both_models_draw_the_same_numbers(compare):
    first, second = (
        model(SIGNATURE, f"a = RandomNormalLike(x) [n] y = {kind}(x, a)") for kind in ("Add", "Sub")
    )
    assert compare(first, first, ROWS[0]).verdict == "same"
    assert compare(first, second, ROWS[0]).parts_at == ("n",)
