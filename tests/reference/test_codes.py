"""The references of the quantized ops: against their oracles, and what they accept and refuse."""

import numpy as np
import pytest
from mpmath import mp, mpf

import reference
from conformance.core.dtypes import is_float, rounded, widened
from conformance.core.outcome import Outcome
from conformance.inputs.build import drawn_case
from conformance.inputs.draw import Dealer, DealtDraw
from conformance.judging.judge import Truth, judge
from conformance.ops import CATALOGUE
from conformance.planning import plan
from opconform import NotJudged, assert_conforms
from tests import helpers, oracles
from tests.helpers import QUANTIZED_OPS, settings


def small_cases(op, most):
    spec = CATALOGUE.ops[op]
    chosen = settings(op=op, backend="torch", dtype=spec.dtypes[0])
    for variant in (each for each in plan.variants(spec, chosen) if not each.static):
        dealer = Dealer(0)
        for case in (drawn_case(DealtDraw(variant, dealer)) for _ in range(6)):
            if case.size <= most and all(
                np.isfinite(widened(a)).all() for a in case.inputs.values()
            ):
                yield case


@pytest.mark.slow
@pytest.mark.parametrize("op", QUANTIZED_OPS)
def test_generated_cases_agree_with_the_oracle(op):
    checked = 0
    for case in small_cases(op, 300 if op.endswith(("integer", "nbits")) else 40):
        inputs = {
            name: oracles.each(mpf, widened(array)) if is_float(array.dtype) else array
            for name, array in case.inputs.items()
        }
        with mp.workdps(120):
            true = np.asarray(oracles.find(op)(**inputs, **case.variant().keywords), float)
        (answer,) = case.answers()
        assert true.shape == answer.value.shape
        if answer.ends:  # Where it may overflow, its value is the last code.
            true = np.where(answer.overflows & ~np.isfinite(true), answer.value, true)
        share = 0 if answer.ends else answer.bound / 64
        assert np.isclose(answer.value, true, 0, share, equal_nan=True).all(), case
        checked += bool(true.size)
    assert checked >= 15


def test_a_long_sum_wraps_around():
    codes = np.full(40_000, 255, np.uint8)
    assert reference.matmul_integer(codes, codes) == 40_000 * 255**2 - 2**32


def conforms(op, *arguments, **attrs):
    try:
        assert_conforms(op, *arguments, **attrs)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(
    ("x", "scale", "right"),
    [
        (2.5, 1, {3}),  # To even, before the zero point is added.
        (0.25, 0.1, {3, 4}),
        (0.26, 0.1, {4}),
        (np.inf, 1, {255}),
    ],
)
def test_only_near_a_tie_are_two_codes_right(x, scale, right):
    given = np.float32([x]), np.float32(scale), np.uint8(1)
    codes = (0, 2, 3, 4, 5, 254, 255)
    assert {c for c in codes if conforms("quantize_linear", np.uint8([c]), *given)} == right


@pytest.mark.parametrize(
    ("x", "scale", "right"),
    [(60000, 1, [57344]), (62000, 1, [np.inf]), (6144, 0.1, [57344, np.inf])],
)
def test_only_at_the_end_of_its_range_may_a_float8_overflow_or_not(x, scale, right):
    given = np.float32([x]), np.float32(scale), np.float32(0)
    attrs = {"format": "float8_e5m2", "saturate": False}
    tried = (49152, 57344, np.inf)
    assert [
        c for c in tried if conforms("quantize_linear", np.float32([c]), *given, **attrs)
    ] == right


@pytest.mark.parametrize(
    ("zero", "format", "message"),
    [
        (np.int8(9), "int4", "zero_point must hold int4 codes"),
        (np.uint8(0), "int4", "zero_point cannot hold int4 codes in uint8"),
        (np.float32(17), "float8_e4m3fn", "zero_point must hold float8_e4m3fn codes"),
        (np.int8(0), "int5", "codes cannot be int5"),
        (np.float32(0), "", "zero_point must hold codes"),
    ],
)
def test_a_wrong_format_is_refused(zero, format, message):
    with pytest.raises(ValueError, match=message):
        reference.quantize_linear(np.ones(2), 1.0, zero, format=format)


@pytest.mark.parametrize(("level", "share"), [(0, 1e-3), (4, 0.1)])
def test_a_layer_of_a_real_size_is_held_closely(level, share):
    rng = np.random.default_rng(0)
    x, scales = (
        rounded(rng.normal(size=(4, 768)), "float32"),
        rounded(rng.random((64, 24)) / 50, "float32"),
    )
    weight = rng.integers(0, 256, (64, 24, 16), np.uint8)
    true = rounded(reference.matmul_nbits(x, weight, scales), "float32")
    assert conforms("matmul_nbits", true, x, weight, scales, accuracy_level=level)
    assert not conforms("matmul_nbits", true * (1 + share), x, weight, scales, accuracy_level=level)


@pytest.mark.parametrize(("zero", "format"), [(np.uint8(0), ""), (np.float32(0), "float8_e5m2")])
def test_a_scale_whose_reciprocal_overflows_leaves_the_codes_unjudged(zero, format):
    given = np.float32([3e-40]), np.float32(3e-41), zero
    with pytest.raises(NotJudged):
        assert_conforms("quantize_linear", np.array([10], zero.dtype), *given, format=format)


def nbits_symptoms(result, **given):
    truth = Truth.of(helpers.case("matmul_nbits", **given))
    return [each.symptom for each in judge(truth, Outcome((np.float32([[result]]),))).divergences]


def test_a_real_zero_point_may_be_scaled_apart_from_its_code():
    zero = {"values": [[14.9]], "dtype": "float32"}
    given = {
        "input": [[1] + [0] * 15],
        "weight": [[[15] * 8]],
        "scales": [[20]],
        "zero_points": zero,
    }
    assert not nbits_symptoms(300 - np.float32(14.9) * 20, **given)
    assert nbits_symptoms(2.001, **given) == ["value"]


def test_inputs_too_small_to_quantize_may_all_get_one_code():
    given = {"input": [[1e-37] + [0] * 511], "weight": [[[0] * 256]], "scales": [[1]]}
    lowest = 512 * -128 * (1e-37 / 127) * -8
    assert not nbits_symptoms(lowest, attrs={"accuracy_level": 4}, **given)
    assert nbits_symptoms(lowest, **given) == ["value"]
