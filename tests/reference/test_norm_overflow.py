"""The norms and the variance, where squares are about to overflow."""

import math

import numpy as np
import pytest

from conformance.backends.program import Program
from conformance.backends.registry import REGISTRY
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, judge
from conformance.search.judged import Subject
from opconform import assert_conforms
from reference.numerics import FORMATS
from tests.helpers import case, symptoms

NORMS = {
    "layer_norm": lambda row: {"normalized_shape": [len(row)]},
    "group_norm": lambda row: {"num_groups": 1},
    "instance_norm": lambda row: {},
}
DTYPES = ("float32", "bfloat16", "float64")


def with_outlier(op, dtype, times_the_root, length=8):
    """One value of so many times the root of the largest number, beside small ones."""
    row = [*np.linspace(-1, 1, length - 1).tolist()]
    row.append(float(times_the_root) * math.sqrt(FORMATS[dtype].largest))
    return case(op, dtype, NORMS[op](row) if op in NORMS else {}, input=[[row]])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", NORMS)
def test_an_infinite_variance_conforms_only_where_the_span_squared_overflows(op, dtype):
    below, at_the_edge = (with_outlier(op, dtype, times) for times in (0.98, 1.025))
    right = Truth.of(at_the_edge).answers[0].value
    assert symptoms(below, right) == symptoms(at_the_edge, right) == []
    assert symptoms(at_the_edge, 0 * right) == []
    assert symptoms(at_the_edge, -right) == symptoms(at_the_edge, 3 * right) == ["value"]
    assert symptoms(below, 0 * right) == ["value"]
    assert symptoms(below, math.nan * right) == ["nan"]


def test_the_edge_of_one_row_leaves_the_others_sharp():
    rows = [[0] * 7 + [1.89e19], list(range(8))]
    given = case("layer_norm", attrs={"normalized_shape": [8]}, input=rows, bias=[5] * 8)
    right = Truth.of(given).answers[0].value
    assert symptoms(given, [[5] * 8, right[1]]) == []
    assert symptoms(given, [[0] * 8, right[1]]) == ["value"]
    assert symptoms(given, [right[0], right[1] * 1.001]) == ["value"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_variance_at_the_edge_is_right_or_not_finite(dtype):
    below, at_the_edge = (with_outlier("var", dtype, times) for times in (0.98, 1.025))
    right = Truth.of(at_the_edge).answers[0].value
    assert symptoms(at_the_edge, right) == symptoms(at_the_edge, math.inf) == []
    assert symptoms(at_the_edge, 0) == symptoms(at_the_edge, 0.9 * right) == ["value"]
    assert symptoms(below, math.inf) == ["inf"]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("op", [*NORMS, "var"])
def test_eager_shows_nothing_new_on_either_side_of_the_edge(op, dtype, pool, ledger):
    for length in (4, 8, 16, 33):
        cases = [with_outlier(op, dtype, times, length) for times in np.linspace(0.9, 1.2, 25)]
        program = Program(cases[0].variant(), REGISTRY.backends["torch"].at())
        subject = Subject.of(program, pool, ledger)
        statuses = [subject.judged(given).status for given in cases]
        assert (statuses[0], "fail" in statuses) == ("pass", False)


def test_a_float16_mean_on_tvm_is_known_also_where_float16_squares_would_overflow(pool, ledger):
    row = [-20, *[0] * 11, 240, 0.92, 1.3, 0, -200]
    given = case("layer_norm", "float16", {"normalized_shape": [17]}, input=[row])
    program = Program(given.variant(), REGISTRY.backends["tvm-torchscript"].at(9))
    judged = Subject.of(program, pool, ledger).judged(given)
    assert {entry and entry.id for _, entry in judged.parts} == {"tvm-norms-work-in-16-bits"}


def test_a_folded_bias_may_overflow_only_if_the_mean_pushes_it_further():
    def conforms(x, last):
        weight, bias = np.float32([0, 3e32]), np.float32([0, -3.4028235e38])
        arguments = np.float32([[0, last]]), np.float32([x]), weight, bias
        assert_conforms("group_norm", *arguments, num_groups=1, eps=1e-6)

    conforms([0, 1], -np.inf)
    with pytest.raises(AssertionError):
        conforms([0, 1], -3e38)
    with pytest.raises(AssertionError):
        conforms([-1, 0], -np.inf)


@pytest.mark.parametrize(("value", "may_be_inf"), [(0.1, True), (0.0, False), (np.nan, False)])
def test_a_variance_of_equal_values_over_a_count_of_0_is_nan_or_inf(value, may_be_inf):
    truth = Truth.of(case("var", attrs={"correction": 3}, input=[value] * 3))
    conforming = [
        not judge(truth, Outcome((np.array(result, "f"),))).divergences
        for result in (np.nan, np.inf, -np.inf, 0)
    ]
    assert conforming == [True, may_be_inf, False, False]
