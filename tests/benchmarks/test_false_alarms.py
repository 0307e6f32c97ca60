"""A quick seeded part of the false-alarm benchmark, and the alarms that it once raised."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest

from benchmarks.false_alarms import cases, measure
from benchmarks.honest import KERNELS, orders
from benchmarks.kernel import Kernel
from conformance.judging.judge import Truth
from conformance.ops import CATALOGUE
from tests.helpers import RELEASED_OPS, case, symptoms

INF, NAN = math.inf, math.nan


def test_an_op_has_several_kernels_with_names_of_their_own():
    counts = Counter(kernel.op for kernel in KERNELS)
    assert set(RELEASED_OPS) <= set(counts) <= set(CATALOGUE.ops)
    assert min(counts.values()) >= 2
    assert len({kernel.name for kernel in KERNELS}) == len(KERNELS)


@pytest.mark.parametrize("op", sorted({kernel.op for kernel in KERNELS}))
@pytest.mark.rotates
def test_no_correct_kernel_is_flagged(op):
    tally = measure(100, 0, [op])
    assert tally.alarms == {}
    assert tally.judged > tally.inputs >= 80


def test_a_wrong_kernel_is_flagged_and_a_right_one_beside_it_is_not():
    kernels = [
        Kernel("right", "relu", "plain", lambda input: np.maximum(input, np.zeros_like(input))),
        Kernel("wrong", "relu", "keeps negative values", lambda input: input),
    ]
    with np.errstate(invalid="ignore"):
        tally = measure(40, 0, ["relu"], kernels)
    assert list(tally.alarms) == ["wrong"]
    assert tally.inputs / 4 < tally.alarms["wrong"] < tally.inputs


def test_weak_cases_are_not_counted_as_judged():
    weak = [Truth.of(drawn).is_weak for _, drawn in cases("cross_entropy", 200, 0)]
    first = next(kernel for kernel in KERNELS if kernel.op == "cross_entropy")
    tally = measure(200, 0, ["cross_entropy"], [first])
    assert any(weak)
    assert (tally.inputs, tally.judged) == (len(weak), weak.count(False))


def test_the_orders_of_summation_really_differ():
    terms = np.random.default_rng(0).normal(size=(50, 1000)).astype(np.float32)
    every = [orders.numpy_sum, orders.sequential, orders.backwards, orders.pairwise, orders.kahan]
    every += [partial(orders.lanes, width=width) for width in (8, 16)]
    assert len({order(terms).tobytes() for order in every}) == len(every)


@pytest.mark.parametrize("logit", [-INF, NAN])
def test_a_zero_label_may_skip_a_logarithm_that_is_nan(logit):
    def judged(label, loss):
        given = case("softmax_cross_entropy", logits=[[logit, -INF]], labels=[[label, 0]])
        return symptoms(given, loss, [[NAN, NAN]])

    assert judged(0, 0) == judged(0, NAN) == []
    assert judged(0, 1) == judged(1, 0) == ["finite"]


@pytest.mark.parametrize(
    ("dtype", "x", "expected"),
    [
        ("float32", 6e37, []),
        ("float32", 5e37, ["value"]),
        ("float64", -3e307, []),
        ("float64", 6e37, ["value"]),
        ("float16", 60000, ["value"]),
    ],
)
def test_i1e_may_vanish_only_where_two_pi_x_overflows(dtype, x, expected):
    assert symptoms(case("bessel_i1e", dtype, input=[x]), [0]) == expected


@pytest.mark.parametrize(("x", "expected"), [(709.782712893384, []), (709.782712893, ["inf"])])
def test_the_error_of_an_exponent_may_overflow_exp_grad(x, expected):
    assert symptoms(case("exp_grad", "float64", grad_output=[0.5], input=[x]), [INF]) == expected


@pytest.mark.parametrize(("mode", "result"), [("avg", NAN), ("max", NAN), ("max", -2e38)])
def test_roi_align_may_interpolate_by_a_difference_that_overflows(mode, result):
    def judged(second):
        attrs = {"output_size": [1, 1], "sampling_ratio": 1, "aligned": True, "mode": mode}
        rois = [[0, 0.5, 0.5, 0.5, 0.5]]
        given = case("roi_align", attrs=attrs, input=[[[[-1e37, second]]]], rois=rois)
        return symptoms(given, [[[[result]]]])

    assert judged(3.4e38) == []
    assert judged(3.2e38) != []


@pytest.mark.parametrize(
    ("dtype", "small", "conforms"),
    [("float32", 2.0**-127, True), ("float32", 2.0**-125, False), ("float16", 2.0**-15, False)],
)
def test_a_comparison_may_read_as_zero_only_what_may_be_flushed(dtype, small, conforms):
    pair = {"input": [2 * small], "target": [3 * small]}
    twins = {"boxes": [[0, 0, 1, 1]] * 2, "scores": [-small, small]}
    found = [
        symptoms(case("relu", dtype, input=[-small]), [-small]),
        symptoms(case("prelu", dtype, input=[-small], weight=[-8]), [-small]),
        symptoms(case("l1_loss_grad", dtype, {"tie": "positive"}, grad_output=[1], **pair), [0]),
        symptoms(case("nms_filter", dtype, {"iou_threshold": 0.5}, **twins), [-small, 0]),
    ]
    assert [not each for each in found] == [conforms] * 4
