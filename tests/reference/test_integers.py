"""Arithmetic on integers is exact in every dtype, and its strategies reach the hard values."""

import numpy as np
import pytest

import reference
from conformance.core.dtypes import INTEGERS
from conformance.core.errors import UsageError
from conformance.core.outcome import Outcome
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import Dealer, DealtDraw
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE
from conformance.planning import plan
from opconform import assert_conforms
from tests.helpers import case, settings
from tests.integer_ops import EXACT, WRAPPING

OPS = [name for name, op in CATALOGUE.ops.items() if op.integers]
LOWEST = -(2**63)


def dealt(op, dtypes, count):
    for job in plan.jobs(settings(op=op, backend="torch", dtype=",".join(dtypes))):
        dealer = Dealer(0)
        drawn = (drawn_case(DealtDraw(job.variant, dealer)) for _ in range(count))
        yield from (each for each in drawn if each.size < 300 and not job.stretched)


@pytest.mark.parametrize("op", OPS)
def test_the_reference_agrees_with_pythons_integers_and_one_off_is_wrong(op):
    met = set()
    for given in dealt(op, INTEGERS, 6):
        truth, ends = Truth.of(given), np.iinfo(given.dtype)
        inputs = {name: array.astype(object) for name, array in given.inputs.items()}
        true = np.asarray(EXACT[op](**inputs, **given.attrs), object)
        if op in WRAPPING:
            true = np.asarray((true - ends.min) % 2**ends.bits + ends.min, object)
        first, *others = (np.asarray(each.value) for each in truth.answers)
        assert first.dtype == ("int64" if op == "argmax" else given.dtype)
        assert first.ravel().tolist() == true.ravel().tolist(), given
        assert not judge(truth, Outcome((first, *others))).divergences
        if first.size:
            (wrong := first.copy()).flat[-1] ^= 1
            assert judge(truth, Outcome((wrong, *others))).divergences, given
            met.add(given.dtype)
    assert met == set(INTEGERS)


@pytest.mark.parametrize("op", OPS)
def test_inputs_are_small_or_lie_past_each_narrower_type(op):
    cases = [each for each in dealt(op, ["int64"], 32) if each.size]
    results = [np.asarray(each.answers()[0].value) for each in cases]
    arrays = results if op in ("pow", "matmul") else [each.inputs["input"] for each in cases]
    sizes = [np.abs(each.astype(float)).max(initial=0) for each in arrays]
    small, *others = np.histogram(sizes, [0, 2**24, 2**31, 2**53, np.inf])[0]
    assert small > len(cases) / 4
    assert all(others)
    assert any((each.inputs["input"] < 0).any() for each in cases)


@pytest.mark.parametrize(
    ("op", "dtype", "attrs", "inputs", "message"),
    [
        ("div", "int64", {}, {"input": [1], "other": [2]}, "need a rounding_mode"),
        ("div", "int8", {"rounding_mode": "floor"}, {"input": [1], "other": [0]}, "divides by 0"),
        ("remainder", "int64", {}, {"input": [LOWEST], "other": [-1]}, "does not fit int64"),
        ("pow", "int32", {}, {"input": [2], "exponent": [31]}, "does not fit int32"),
        ("pow", "int64", {}, {"input": [2], "exponent": [2**62]}, "does not fit int64"),
        ("pow", "int64", {}, {"input": [0], "exponent": [-1]}, "divides by 0"),
        ("sum", "uint8", {}, {"input": [255, 1]}, "does not fit uint8"),
        ("cumsum", "int64", {"dim": 0}, {"input": [LOWEST, -1, 1]}, "does not fit int64"),
        ("add", "int32", {"alpha": 0.5}, {"input": [1], "other": [2]}, "alpha must be a whole"),
        ("clamp", "uint8", {"min": -1}, {"input": [1]}, "in the range of uint8"),
        ("amax", "int16", {}, {"input": []}, "must not be empty"),
        ("matmul", "int32", {}, {"input": [1, 2], "other": [1]}, "must have 2 rows"),
    ],
)
def test_what_is_undefined_lies_outside_the_domain(op, dtype, attrs, inputs, message):
    with pytest.raises(UsageError, match=message):
        case(op, dtype, attrs, **inputs)


def test_a_limit_keeps_its_last_digit_and_huge_exponents_their_parity():
    given = case("clamp", "int64", {"max": 2**60 + 1}, input=[2**61])
    assert given.answers()[0].value.tolist() == [2**60 + 1]
    exponents = np.array([LOWEST, LOWEST + 1, 2**63 - 1])
    assert reference.pow.on_integers(np.array(-1), exponents).tolist() == [1, -1, -1]


def test_a_plain_call_of_the_reference_still_takes_integers_for_reals():
    assert reference.div(np.array([1]), np.array([2])).tolist() == [0.5]
    assert reference.add(np.int8([100]), np.int8([100])).tolist() == [200]


def test_assert_conforms_takes_integers_by_name():
    a, b = np.array([2**62 + 1, -7]), np.array([3, 2])
    assert_conforms("div", a // b, a, b, rounding_mode="floor")
    with pytest.raises(AssertionError, match="expected -3"):
        assert_conforms("div", a // b, a, b, rounding_mode="trunc")
    with pytest.raises(AssertionError, match=str(2**62 + 4)):
        assert_conforms("add", (a + b * 1.0).astype(np.int64), a, b)
    with pytest.raises(ValueError, match="other is int32"):
        assert_conforms("add", a + b, a, b.astype(np.int32))


def test_a_sum_may_come_in_64_bits_unless_its_dtype_is_named():
    x = np.int32([1, 2, 3])
    assert_conforms("sum", x.sum(), x)
    with pytest.raises(AssertionError, match="int64 instead of int32"):
        assert_conforms("sum", x.sum(), x, dtype="int32")
    with pytest.raises(AssertionError, match="int64 instead of int32"):
        assert_conforms("neg", -x.astype(np.int64), x)
