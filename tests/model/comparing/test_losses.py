"""What a lossy conversion costs. Each list of nodes is tried with the converter that made the file."""

import functools

import numpy as np
import pytest

from tests.model.comparing import models
from tests.model.comparing.models import (
    IDS,
    IMAGES,
    ROWS,
    error_on_the_runtime,
    network,
    perceptron,
)
from tests.small_models import encoder, model

pytestmark = pytest.mark.slow

QOPERATOR = functools.partial(models.static, form="QOperator")


def folded_first(proto, inputs, **options):
    return models.static(models.optimised(proto, "BASIC"), inputs, **options)


@pytest.mark.parametrize(
    "convert", [models.static, QOPERATOR, models.dynamic], ids=["QDQ", "QOperator", "dynamic"]
)
def test_an_outlier_channel_is_ranked_first_and_kept(convert, compare):
    original = perceptron(outlier=300)
    found = compare(convert(original, ROWS), original, *ROWS)
    assert (found.verdict, found.parts_at) == ("over budget", ())
    assert found.outputs[0].error == pytest.approx(
        error_on_the_runtime(convert(original, ROWS), original, ROWS), rel=0.05
    )
    near = {"product_2", "bias_2", "act_2", "product_3"}
    assert (found.ranking[0], found.costs[0].cause) == ("product_2", "an outlier channel")
    assert "channel 7" in found.costs[0].detail
    assert set(found.keep_float) <= near
    again = convert(original, ROWS, nodes_to_exclude=list(found.keep_float))
    assert error_on_the_runtime(again, original, ROWS) == pytest.approx(found.kept.error, rel=0.2)
    assert compare(again, original, *ROWS).verdict == "within budget"


@pytest.mark.parametrize(
    ("original", "inputs", "convert", "budget"),
    [
        (network(), IMAGES, folded_first, 0.004),
        (network(), IMAGES, models.dynamic, 0.008),
        (encoder(), IDS, models.static, 0.02),
        (perceptron(), ROWS, models.four_bits, 0.12),
    ],
    ids=["folded", "dynamic Gemm", "encoder", "4 bits"],
)
def test_the_list_brings_the_converter_within_the_budget(
    original, inputs, convert, budget, compare
):
    found = compare(convert(original, inputs), original, *inputs, budget=budget)
    assert (found.verdict, found.parts_at) == ("over budget", ())
    again = convert(original, inputs, nodes_to_exclude=list(found.keep_float))
    assert 0 < error_on_the_runtime(again, original, inputs) <= budget
    assert found.curve[0].error > budget > found.curve[-1].error


@pytest.mark.parametrize(("gain", "cause"), [(500.0, "overflow"), (1e-4, "underflow")])
def test_what_leaves_the_range_of_float16_is_mended_by_its_nodes(gain, cause, compare):
    body = (
        "[gain] a = Mul(x, gain) [square] b = Mul(a, a) [root] c = Sqrt(b) [after] y = Div(c, gain)"
    )
    original = model("(float[24, 32] x) => (float[24, 32] y)", body, gain=gain)
    found = compare(models.halved(original, keep_io_types=False), original, ROWS[0])
    assert (found.keep_float, found.costs[0].cause) == (("square", "root"), cause)
    assert (
        compare(models.halved(original, (), ["square", "root"]), original, ROWS[0]).verdict
        == "within budget"
    )


def test_a_range_that_only_one_set_of_inputs_leaves_is_found(compare):
    original, larger = perceptron(), {"x": 4 * ROWS[1]["x"]}
    converted = models.static(original, ROWS)
    assert compare(converted, original, ROWS[0]).verdict == "within budget"
    found = compare(converted, original, ROWS[0], larger)
    assert (found.verdict, found.outputs[0].inputs, found.costs[0].cause) == (
        "over budget",
        "1",
        "clipped range",
    )
    again = models.static(original, ROWS, nodes_to_exclude=list(found.keep_float))
    assert error_on_the_runtime(again, original, [ROWS[0], larger]) <= 0.1


def test_a_node_in_a_loop_is_ranked_once(compare):
    original = models.looping("Tanh")
    converted = models.dynamic(original, extra_options={"EnableSubgraph": True})
    found = compare(converted, original, ROWS[0], budget=0.001)
    assert found.ranking == found.keep_float == ("product",)


def test_a_mask_that_is_added_is_named_as_the_cause(compare):
    mask = np.triu(np.full((24, 32), -1e4), 1)
    body = "[hide] a = Add(x, mask) [weigh] y = Softmax(a)"
    original = model("(float[24, 32] x) => (float[24, 32] y)", body, mask=mask)
    found = compare(models.static(original, ROWS), original, ROWS[0])
    assert found.costs[0].cause == "a mask's constant"


def test_a_weight_that_plain_arithmetic_dequantizes_is_a_loss(compare):
    signature, weight = "(float[24, 32] x) => (float[24, 32] y)", ROWS[1]["x"].T @ ROWS[2]["x"]
    scale, body = np.abs(weight).max(0) / 127, "[product] y = MatMul(x, w)"
    codes = np.rint(weight / scale).astype(np.int8)
    found, wrong = (
        compare(
            model(signature, f"c = Cast<to = 1>(q) w = Mul(c, s) {body}", q=codes, s=each),
            model(signature, body, w=weight),
            ROWS[0],
        )
        for each in (scale, scale[::-1])
    )
    assert (found.verdict, found.ranking) == ("within budget", ("product",))
    assert wrong.parts_at == ("product",)


def test_nodes_that_were_fused_under_another_name_are_told(compare):
    original = perceptron(outlier=300)
    found = compare(folded_first(original, ROWS), original, ROWS[0])
    assert "fused under another name" in found.notes[0]
    assert not compare(models.static(original, ROWS), original, ROWS[0]).notes


def test_a_split_is_kept_with_the_nodes_around_it(compare):
    body = (
        "[gain] a = Mul(x, x) [cut] b, c = Split<axis = 1, num_outputs = 2>(a) [join] y = Sub(b, c)"
    )
    original = model("(float[24, 32] x) => (float[24, 16] y)", body)
    found = compare(models.static(original, ROWS), original, ROWS[0], budget=0.001)
    again = models.static(original, ROWS, nodes_to_exclude=list(found.keep_float))
    assert error_on_the_runtime(again, original, ROWS) <= 0.001


def test_classes_that_change_are_counted(compare):
    original = perceptron(outlier=300)
    sessions = [
        models.onnxruntime.InferenceSession(m.SerializeToString())
        for m in (models.dynamic(original), original)
    ]
    classes = [np.stack([each.run(None, x)[0].argmax(-1) for x in ROWS]) for each in sessions]
    (found,) = compare(models.dynamic(original), original, *ROWS).outputs
    assert (found.choices, found.changed) == (72, np.count_nonzero(classes[0] != classes[1]))
    assert found.changed_kept < found.changed


def test_scores_are_not_hidden_by_the_boxes_beside_them(compare):
    body = "[box] boxes = Mul(x, size) [score] scores = Sigmoid(x) [join] y = Concat<axis = 1>(boxes, scores)"
    original = model("(float[24, 32] x) => (float[24, 64] y)", body, size=200.0)
    found = compare(models.static(original, ROWS), original, ROWS[0])
    errors = {each.name: each.error for each in found.outputs}
    assert errors["y"] < 0.1 < errors["y, its part scores"]
    assert (found.verdict, found.keep_float) == ("over budget", ("join",))


def test_a_masked_output_is_held_to_its_other_values(compare):
    shown = np.arange(32) % 2 == 0
    body = "a = MatMul(x, w) y = Where(shown, a, lowest)"
    weight = np.random.default_rng(0).normal(size=(32, 32))
    original = model(
        "(float[24, 32] x) => (float[24, 32] y)", body, w=weight, shown=shown, lowest=-1e9
    )
    assert compare(models.halved(original), original, ROWS[0]).verdict == "within budget"
    assert (
        compare(models.four_bits(original), original, ROWS[0], budget=0.01).verdict == "over budget"
    )


def test_an_optimised_quantized_model_is_the_same_as_that_model(compare):
    original = models.static(models.optimised(network(), "BASIC"), IMAGES)
    converted = models.optimised(original)
    assert "QLinearConv" in {node.op_type for node in converted.graph.node}
    assert compare(converted, original, IMAGES[0]).verdict == "same"
