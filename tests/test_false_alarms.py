"""A quick seeded part of the false-alarm benchmark, and the alarms that it once raised."""

import math
from collections import Counter
from functools import partial

import numpy as np
import pytest

from benchmarks.false_alarms import cases, measure
from benchmarks.honest import KERNELS, orders
from benchmarks.kernel import Kernel
from conformance import ops
from conformance.judge import Truth
from tests.helpers import case, symptoms

INF, NAN = math.inf, math.nan


def test_every_op_has_several_kernels_with_names_of_their_own():
    counts = Counter(kernel.op for kernel in KERNELS)
    assert set(counts) == set(ops.NAMES)
    assert min(counts.values()) >= 2
    assert len({kernel.name for kernel in KERNELS}) == len(KERNELS)


@pytest.mark.parametrize("op", ops.NAMES)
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
