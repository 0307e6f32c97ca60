"""The sums that the ledger's models follow, against plain loops."""

import functools
import operator

import numpy as np
import pytest

from conformance.core.dtypes import rounded, widened
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.summation import in_cascade, in_turn

each_half = pytest.mark.parametrize("dtype", ["float16", "bfloat16"])


def cascade(values, kept):
    levels = [values.dtype.type(0)] * 8
    for at in np.flatnonzero(kept):
        levels[0] += values[at]
        for level in range(7):
            if at % 16 ** (level + 1):
                break
            levels[level + 1] += levels[level]
            levels[level] = values.dtype.type(0)
    return functools.reduce(operator.add, levels)


@each_half
@pytest.mark.parametrize("count", [1, 17, 300, 5000])
def test_exact_terms_give_the_kernels_own_sum(dtype, count):
    rng = np.random.default_rng(count)
    values, kept = rounded(rng.normal(1, 2, count), dtype), rng.random(count) < 0.8
    terms = Span.around(widened(values))
    for found, expected in (
        (in_turn(dtype, terms), functools.reduce(operator.add, values)),
        (in_cascade(dtype, kept, terms), cascade(values, kept)),
    ):
        assert found.corners == (float(expected),) * 2


@each_half
def test_a_sum_of_any_terms_within_their_spans_is_enclosed(dtype):
    rng = np.random.default_rng(0)
    terms = Span.around(rng.normal(0.3, 1, 2000)).loosened(0.01)
    found = in_turn(dtype, terms)
    for _ in range(20):
        values = rounded(rng.uniform(terms.low, terms.high), dtype)
        assert found.low <= float(functools.reduce(operator.add, values)) <= found.high


@pytest.mark.parametrize(
    ("terms", "expected"),
    [([4e4, 4e4, -4e4], np.inf), ([-4e4, -4e4], -np.inf), ([1, np.nan], np.nan)],
)
@np.errstate(all="ignore")
def test_a_sum_that_is_not_finite_is_nothing_else(terms, expected):
    found = in_turn("float16", Span.around(np.array(terms)))
    np.testing.assert_array_equal(found.corners, expected)


def test_an_infinity_does_not_take_in_the_numbers_on_the_way():
    found = Span.around(1.0, 2.0, np.inf) * -3
    assert (found.low, found.high) == (-6, -3)
    assert [bool(found.may_be(s)) for s in (-np.inf, np.inf, np.nan)] == [True, False, False]
