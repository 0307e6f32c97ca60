"""The judge must accept every honest answer and nothing else."""

import itertools
import math

import numpy as np
import pytest

from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from reference.numerics import Bounded, Precision
from tests.helpers import case, symptoms

INF, NAN = math.inf, math.nan
NONE, SUM = {"reduction": "none"}, {"reduction": "sum"}


def bce(x, t, dtype="float32"):
    return case("bce_with_logits", dtype, NONE, input=[x], target=[t])


def bag(values, dtype="float32", mode="sum"):
    rows = [[value] for value in values]
    return case(
        "embedding_bag", dtype, {"mode": mode}, weight=rows, indices=[list(range(len(rows)))]
    )


def nms(boxes, scores, threshold, dtype="float32", **attrs):
    return case("nms", dtype, {"iou_threshold": threshold, **attrs}, boxes=boxes, scores=scores)


@pytest.mark.parametrize(
    ("x", "t", "result", "expected"),
    [
        (-17, 0, 4.14e-8, []),
        (-17, 0, 0, []),
        (-17, 0, -0.77, ["value"]),
        (0, 0, math.log(2) * (1 + 1e-5), ["value"]),
        (20, 0, INF, ["inf"]),
        (20, 0, NAN, ["nan"]),
        (NAN, 0, NAN, []),
        (NAN, 0, 0, ["finite"]),
        (INF, 0, INF, []),
        (INF, 0, -INF, ["inf"]),
        (INF, 1, 0, []),
        (INF, 1, NAN, []),
        (INF, 1, INF, ["inf"]),
    ],
)
def test_symptom(x, t, result, expected):
    assert symptoms(bce(x, t), [result]) == expected


def test_symptoms_of_one_output_stay_apart():
    three = case("kl_div", attrs=NONE, input=[-1, -1, -1], target=[1, 1, 1])
    assert symptoms(three, [1.001, INF, 1]) == ["inf", "value"]


def test_shape_and_dtype_are_checked_apart_from_values():
    loss = case("kl_div", "float16", SUM, input=[-1], target=[1])
    assert symptoms(loss, 1) == []
    assert symptoms(loss, [1]) == ["shape"]
    assert symptoms(loss, 1, dtype="float32") == ["dtype"]
    assert symptoms(loss, 2, dtype="float32") == ["dtype", "value"]


@pytest.mark.parametrize(
    ("dtype", "true", "wrong"),
    [
        ("int64", 2**53, 2**53 + 1),
        ("int64", 2**63 - 1, 2**63 - 2),
        ("int64", -(2**63), -(2**63) + 1),
        ("int64", -(2**63), 2**63 - 1),
        ("uint64", 2**64 - 1, 2**64 - 2),
        ("uint64", 0, 2**64 - 1),
        ("int8", -128, 127),
        ("bool", True, False),
    ],
)
@pytest.mark.parametrize("shape", [(), (2,)])
def test_whole_numbers_are_compared_exactly(dtype, true, wrong, shape):
    answer = Bounded.exact(np.full(shape, true, dtype))
    truth = Truth(case("neg", input=[1]), Precision.of("float32"), (answer,))
    assert not judge(truth, Outcome((np.full(shape, true, dtype),))).divergences
    verdict = judge(truth, Outcome((np.full(shape, wrong, dtype),)))
    assert [divergence.symptom for divergence in verdict.divergences] == ["value"]
    assert np.all(verdict.measured[0].error == float(abs(true - wrong)))


def test_poison_reads_as_unwritten():
    poison = np.frombuffer(b"\x5a" * 4, np.float32)
    assert symptoms(bce(0, 0), poison) == ["unwritten"]


def test_a_changed_input_diverges():
    outcome = Outcome((np.float32([20]),), changed=("input",))
    assert [d.symptom for d in judge(Truth.of(bce(20, 0)), outcome).divergences] == ["mutation"]


def test_any_order_of_summation_conforms():
    values = np.float32([1e7, 0.3, -1e7, 0.7])
    totals = {
        float(np.cumsum(order, dtype=np.float32)[-1]) for order in itertools.permutations(values)
    }
    assert len(totals) > 1
    assert all(symptoms(bag(values.tolist()), [[total]]) == [] for total in totals)


def test_a_16_bit_accumulator_does_not():
    assert symptoms(bag([1] * 4096, "float16"), [[2048]]) == ["value"]


def test_an_exact_sum_gets_no_slack_for_its_length():
    assert symptoms(bag([1] * 70_000), [[69_999]]) == ["value"]
    sequential = np.cumsum(np.full(70_000, 0.1, np.float32), dtype=np.float32)[-1]
    assert symptoms(bag([0.1] * 70_000), [[sequential]]) == []


def test_a_partial_sum_may_overflow_the_accumulator_only():
    assert symptoms(bag([3e38, 3e38], mode="mean"), [[INF]]) == []
    assert symptoms(bag([6e4, 6e4], "float16", "mean"), [[INF]]) == ["inf"]
    assert symptoms(bag([6e4, 6e4], "float16"), [[INF]]) == []


def test_float16_may_not_flush_subnormals():
    assert symptoms(bag([1e-40]), [[0]]) == []
    assert symptoms(bag([1e-5], "float16"), [[0]]) == ["value"]


def test_float64_is_held_to_float64():
    assert symptoms(bce(0.5, 0.25, "float64"), [float(np.float32(0.8490769841801067))]) == ["value"]
    assert symptoms(bce(0.5, 0.25, "float64"), [0.8490769841801067]) == []


def test_a_bound_past_a_quarter_of_the_scale_is_weak():
    image, attrs = np.arange(4.0).reshape(1, 1, 2, 2), {"output_size": 1, "sampling_ratio": 1}
    assert Truth.of(
        case("roi_align", attrs=attrs, input=image, rois=[[0, -3e6, -3e6, 3e6, 3e6]])
    ).is_weak
    assert not Truth.of(case("roi_align", attrs=attrs, input=image, rois=[[0, 0, 0, 1, 1]])).is_weak


@pytest.mark.parametrize(("result", "right"), [([0, 1], True), ([0], False), ([1, 0], False)])
def test_nms_has_no_slack_where_the_arithmetic_is_exact(result, right):
    assert (symptoms(nms([[0, 0, 1, 2], [0, 0, 1, 1]], [2, 1], 0.5), result) == []) == right


@pytest.mark.parametrize("result", [[0], [0, 1]])
def test_nms_within_rounding_of_the_threshold_goes_either_way(result):
    assert symptoms(nms([[0, 0, 1, 5], [0, 0, 1, 1]], [2, 1], 0.2), result) == []


@pytest.mark.parametrize("limit", [0, 2])
@pytest.mark.parametrize("seed", range(12))
def test_nms_accepts_exactly_what_some_order_of_ties_gives(seed, limit):
    rng = np.random.default_rng(seed)
    starts, scores = rng.integers(0, 5, 5), rng.integers(0, 2, 5)
    problem = nms([[int(x), 0, int(x) + 4, 1] for x in starts], scores, 0.5, max_output_boxes=limit)
    right = set()
    for order in itertools.permutations(range(5)):
        if (np.diff(scores[list(order)]) <= 0).all():
            kept = []
            for box in order:  # Boxes of width 4 overlap by more than half when at most 1 apart.
                kept += [box] if all(abs(starts[box] - starts[k]) > 1 for k in kept) else []
            right.add(tuple(kept[: limit or None]))
    (answer,) = problem.answers()
    every = [p for count in range(6) for p in itertools.permutations(range(5), count)]
    assert {p for p in every if not answer.objection(np.array(p, np.int64))} == right


def test_roi_align_sample_on_the_edge():
    def edge(scale):
        attrs = {"output_size": 1, "sampling_ratio": 1, "spatial_scale": scale}
        return case(
            "roi_align",
            attrs=attrs,
            input=[[[[8]]]],
            rois=[[0, 0.5 / scale, 0, 1.5 / scale, 1 / scale]],
        )

    assert [symptoms(edge(1.0), [[[[x]]]]) for x in (8, 0)] == [[], ["value"]]
    assert [symptoms(edge(0.3), [[[[x]]]]) for x in (8, 0, 4)] == [[], [], ["value"]]


def test_roi_align_grid_count_on_an_integer():
    def count(scale):
        attrs = {"output_size": 1, "spatial_scale": scale}
        rois = [[0, 0, 0, 2 / scale, 0]]
        return case("roi_align", attrs=attrs, input=[[[[0, 9, 0]]]], rois=rois)

    two_samples, three_samples = [[[[4.5]]]], [[[[5]]]]
    assert [symptoms(count(0.3), x) for x in (two_samples, three_samples)] == [[], []]
    assert [symptoms(count(1.0), x) for x in (two_samples, three_samples)] == [[], ["value"]]


def test_smoothing_may_overflow_the_accumulator_before_it_is_scaled():
    def smoothed(logit):
        attrs = {"reduction": "sum", "label_smoothing": 0.1}
        return case("cross_entropy", attrs=attrs, input=[[0, logit]] * 3, target=[0] * 3)

    assert symptoms(smoothed(-1.5e38), INF) == []
    assert symptoms(smoothed(-1e37), INF) == ["inf"]


@pytest.mark.parametrize(
    ("values", "places", "ordered", "conforms"),
    [
        ([5, 3], [1, 0], True, True),
        ([5, 3], [1, 3], True, True),  # The other of two equal elements.
        ([3, 5], [0, 1], False, True),
        ([3, 5], [0, 1], True, False),
        ([5, 3], [0, 1], False, False),  # Each is right, but not beside the other.
        ([5, 5], [1, 1], True, False),
        ([5, 1], [1, 2], True, False),
        ([5, 3], [1, 4], True, False),
    ],
)
def test_topk_may_take_any_of_equal_elements_and_nothing_else(values, places, ordered, conforms):
    given = case("topk", attrs={"k": 2, "sorted": ordered}, input=[3, 5, 1, 3])
    assert (symptoms(given, values, places) == []) == conforms
