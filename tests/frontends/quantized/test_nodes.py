"""Each quantized node takes onnxruntime's answer, and no other."""

import ml_dtypes
import numpy as np
import onnx
import pytest

from conformance.core.values import ordinary
from conformance.model.graph import plain
from reference.numerics.grids import grid_of
from tests.frontends.fused.nodes import node, pinned
from tests.frontends.quantized.nodes import F32, FAMILIES, FLOAT8, I8, U8, own, run

ONE, ZERO = F32(1), U8(0)


def a_little_off(output):
    """One code in one element, or 5% in all."""
    if output.dtype.kind == "f":
        return output * output.dtype.type(1.05)
    return np.where(output > 0, output - 1, output + 1).astype(output.dtype)


@pinned
@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_onnxruntime_conforms_and_a_result_that_is_a_little_off_does_not(family):
    for one in family(np.random.default_rng(0)):
        first, *others = outputs = run(one)
        assert one.symptoms(outputs) == [], one.proto
        assert not one.truth.is_weak, one.proto
        is_coarse = first.dtype.kind != "f" and np.median(one.truth.answers[0].bound) >= 1
        assert is_coarse or one.symptoms([a_little_off(first), *others]), one.proto
        assert list(plain.outputs(one.proto, one.opset, one.given)) == one.names


@pytest.mark.parametrize(
    "dtype", [*FLOAT8, ml_dtypes.float4_e2m1fn, ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn]
)
def test_a_grid_of_reals_rounds_as_ml_dtypes_does(dtype):
    values = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float64)
    values = values[np.isfinite(values)]
    found = grid_of(np.dtype(dtype)).nearest(values, saturate=False)
    assert np.array_equal(found, ordinary(values.astype(dtype)), equal_nan=True)


def accepted(one):
    return [code for code in range(256) if not one.symptoms([np.array([code], U8)])]


@pytest.mark.parametrize(
    ("x", "scale", "zero", "right"),
    [
        (0.25, 0.1, 0, [2, 3]),
        (0.26, 0.1, 0, [3]),
        (1.25, 0.5, 0, [2]),
        (1.25, 0.5, 1, [3]),
        (np.inf, 0.1, 9, [255]),
        (-1e30, 0.1, 9, [0]),
    ],
)
def test_near_a_tie_two_codes_are_right_and_on_an_exact_one_the_even_code(x, scale, zero, right):
    assert accepted(own("QuantizeLinear", F32([x]), F32(scale), U8(zero))) == right


@pytest.mark.parametrize(
    ("x", "dtype", "theirs"),
    [(481, ml_dtypes.float8_e4m3fn, 448), (62000, ml_dtypes.float8_e5m2, np.nan)],
)
def test_just_past_its_range_a_float8_that_does_not_saturate_is_judged(x, dtype, theirs):
    one = own("QuantizeLinear", F32([x]), ONE, np.zeros((), dtype), saturate=0)
    assert one.symptoms([F32([theirs])])
    assert not one.symptoms([ordinary(F32([x]).astype(dtype))])


def test_a_sum_of_products_is_exact_and_wraps_in_32_bits():
    row = np.full((1, 40_000), 255, U8)
    one = own("MatMulInteger", row, row.T.copy())
    assert one.truth.answers[0].value.tolist() == [[255 * 255 * 40_000 - 2**32]]
    assert one.symptoms([one.truth.answers[0].value + np.int32(1)])


def test_a_zero_point_on_a_tie_does_not_widen_a_dynamic_product():
    x = np.random.default_rng(0).normal(0, 0.5, (64, 64)).astype(F32)
    x[0, :2] = (-3, 3)
    one = node("DynamicQuantizeMatMul", x, np.eye(64, dtype=I8), ONE)
    assert np.median(one.truth.answers[0].bound) < 1e-6


ROWS, CODES = np.ones((2, 32), F32), np.ones((2, 32), U8)
NBITS = {"K": 32, "N": 2, "block_size": 16}
PACKED = (np.ones((2, 2, 8), U8), np.ones((2, 2), F32))


@pytest.mark.parametrize(
    ("one", "message"),
    [
        (own("QuantizeLinear", ROWS, F32(0), ZERO), "scale must be finite and not 0"),
        (own("QuantizeLinear", ROWS, F32(np.nan), ZERO), "scale must be finite and not 0"),
        (
            own("QuantizeLinear", ROWS, np.ones(3, F32)),
            "scale must have shape (32,), one for each place",
        ),
        (own("QuantizeLinear", ROWS, np.ones(2, F32), axis=2), "axis must lie in [-2, 2), not 2"),
        (
            own("QuantizeLinear", ROWS, ONE, ZERO, output_dtype=onnx.TensorProto.INT8),
            "must be int8",
        ),
        (
            own("DequantizeLinear", CODES, ROWS[:, :3], block_size=16),
            "(2, 2), one for each block of 16",
        ),
        (own("DequantizeLinear", CODES, ROWS, block_size=-1), "block_size must not be negative"),
        (
            own("DequantizeLinear", CODES, ROWS[0], CODES[:, 0]),
            "zero_point must have scale's shape",
        ),
        (own("DequantizeLinear", CODES, F32(np.nan)), "a scale is NaN"),
        (own("DequantizeLinear", CODES, ONE, I8(0)), "zero_point must be uint8"),
        (own("MatMulInteger", CODES, CODES), "other must have 32 rows, not 2"),
        (own("MatMulInteger", CODES, CODES.T, ZERO, CODES[0]), "one for each column of (32, 2)"),
        (
            node("MatMulNBits", ROWS, *PACKED, **NBITS | {"block_size": 24}),
            "a power of 2 from 16, not 24",
        ),
        (
            node("MatMulNBits", ROWS, *PACKED, **NBITS, bits=3),
            "bits must be one of (2, 4, 8), not 3",
        ),
        (node("MatMulNBits", ROWS, *PACKED, **NBITS | {"K": 48}), "must end in K = 48 features"),
        (node("MatMulNBits", ROWS, *PACKED, **NBITS | {"N": 3}), "B must have shape (3, 2, 8)"),
        (node("MatMulNBits", ROWS, PACKED[0], ROWS, **NBITS), "scales must have shape (2, 2)"),
        (
            node("MatMulNBits", ROWS, *PACKED, **NBITS, accuracy_level=7),
            "accuracy_level must be one of",
        ),
        (
            node("GatherBlockQuantized", CODES, np.int64([0]), ROWS, block_size=16),
            "one for each block",
        ),
        (node("QLinearSigmoid", CODES, ROWS[0], ZERO, ONE, ZERO), "a scale must be one number"),
    ],
    ids=lambda each: each if isinstance(each, str) else each.proto.op_type,
)
def test_a_malformed_node_is_told_what_is_wrong(one, message):
    assert message in one.refusal()


@pinned
@pytest.mark.slow
@pytest.mark.parametrize("spread", [1, 1e-4], ids=["scattered", "alike"])
def test_inputs_that_the_kernel_quantizes_may_all_move_one_way(spread):
    rng = np.random.default_rng(0)
    x = (0.3 + spread * rng.normal(size=(8, 512))).astype(F32)
    x[:, ::32] = 3
    weights = (rng.integers(0x99, 256, (64, 16, 16)).astype(U8), np.ones((64, 16), F32))
    one = node("MatMulNBits", x, *weights, K=512, N=64, block_size=32, accuracy_level=4)
    (found,) = run(one)
    assert not one.symptoms([found])
    assert one.symptoms([found * F32(1.05)])
