"""The elementwise ops: known values, domains, identities, and what their bounds accept and reject."""

import math

import numpy as np
import pytest
from numpy.polynomial import chebyshev

import reference
from conformance.backends.program import Program
from conformance.backends.records import Target
from conformance.backends.registry import REGISTRY
from conformance.core.dtypes import FLOATS, rounded, widened
from conformance.core.outcome import Outcome
from conformance.inputs.strategies import stream
from conformance.judging.judge import Truth, judge
from conformance.ledger.matching import Ledger
from conformance.ops import CATALOGUE
from conformance.planning import plan
from conformance.search.judged import Subject
from tests.helpers import case, settings, symptoms

UNARY = ("bessel_i1e", "sigmoid", "exp", "neg", "relu", "ones_like")
INF, NAN = math.inf, math.nan


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("sigmoid", [[0, math.log(3), -INF, INF, NAN]], [0.5, 0.75, 0, 1, NAN]),
        ("exp", [[0, 1, -INF, INF, 710, -1e300, NAN]], [1, math.e, 0, INF, INF, 0, NAN]),
        ("neg", [[2, -INF, NAN]], [-2, INF, NAN]),
        ("relu", [[-2, 0, 3, -INF, INF, NAN]], [0, 0, 3, 0, INF, NAN]),
        ("ones_like", [[0, INF, NAN]], [1, 1, 1]),
        ("bessel_i1e", [[0, 2e-300, INF, -INF, NAN]], [0, 1e-300, 0, 0, NAN]),
        ("bessel_i1e", [[-1e308]], [-1e-154 / math.sqrt(math.tau)]),
        ("exp_grad", [[3, INF, 0, INF], [math.log(2), -1e300, INF, -INF]], [6, INF, 0, 0]),
        ("relu_grad", [[5, 5, 5, INF], [-1, 0, 1e-320, -1]], [0, 0, 5, 0]),
        ("prelu", [[-4, 0, 4, NAN], [0.25]], [-1, 0, 4, NAN]),
        ("prelu", [-4, 0.5], -2),
        ("prelu", [[[[-1, 1], [-1, -2]]], [2, -3]], [[[-2, 1], [3, 6]]]),
    ],
)
def test_known_values(op, inputs, expected):
    found = getattr(reference, op)(*(np.array(values, float) for values in inputs))
    np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-15, strict=True)


@pytest.mark.parametrize("op", UNARY)
@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_0_d_and_empty_inputs_keep_their_shape(op, shape):
    assert getattr(reference, op)(np.ones(shape)).shape == shape


@pytest.mark.parametrize(
    ("op", "inputs", "name"),
    [
        ("relu_grad", [[1.0], [NAN]], "input"),
        ("relu_grad", [[1.0, 2.0], [1.0]], "grad_output"),
        ("exp_grad", [[1.0], [1.0, 2.0]], "grad_output"),
        ("prelu", [np.ones((2, 3)), np.ones(2)], "weight"),
        ("prelu", [np.ones(3), np.ones(3)], "weight"),
        ("prelu", [np.ones((2, 3)), np.ones((1, 1))], "weight"),
        ("exp", [[1j]], "input"),
    ],
)
def test_inputs_outside_the_domain_are_named(op, inputs, name):
    with pytest.raises(ValueError, match=f"^{name} "):
        getattr(reference, op)(*inputs)


def test_identities():
    x = np.linspace(-40, 40, 321)
    np.testing.assert_allclose(reference.sigmoid(x), reference.sigmoid(-x) * np.exp(x), rtol=1e-15)
    np.testing.assert_array_equal(reference.bessel_i1e(-x), -reference.bessel_i1e(x))
    np.testing.assert_array_equal(reference.prelu(x, [0.0]), reference.relu(x))
    np.testing.assert_array_equal(reference.relu_grad(x, x), reference.relu(x))


def test_i1e_equals_its_integral():
    """The midpoint rule converges geometrically on `(1/π)·∫ e^(x·(cos θ − 1))·cos θ dθ`."""
    x, cosines = np.linspace(0.5, 60, 120), np.cos((np.arange(200) + 0.5) * np.pi / 200)
    integral = np.mean(np.exp(x[:, None] * (cosines - 1)) * cosines, axis=1)
    np.testing.assert_allclose(reference.bessel_i1e(x), integral, rtol=1e-13)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("op", UNARY)
def test_every_16_bit_pattern_is_run_on_every_backend(op, dtype):
    chosen, reached = settings(op=op), set()
    for job in plan.jobs(chosen):
        if job.variant.dtype == dtype:
            first = next(stream(job.variant, job.examples, 0))
            # Compared as bits, so that a signalling NaN made quiet would show.
            np.testing.assert_array_equal(first.inputs["input"].view("u2").ravel(), range(2**16))
            reached |= {target.backend for target in job.targets}
    assert reached == {
        each for each in chosen.backends if each.name not in chosen.not_written.get(op, ())
    }


def judged_on(backend, drawn, pool):
    program = Program(drawn.variant(), Target(REGISTRY.backends[backend]))
    return Subject.of(program, pool, Ledger()).judged(drawn)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_a_backend_answers_for_every_16_bit_pattern(dtype, pool):
    variant = plan.variants(CATALOGUE.ops["neg"], settings(op="neg", dtype=dtype))[0]
    judged = judged_on("tvm-te", next(stream(variant, 1, 0)), pool)
    result = widened(judged.outcome.outputs[0])
    nans = {"float16": 2 * (2**10 - 1), "bfloat16": 2 * (2**7 - 1)}[dtype]
    assert (judged.status, result.size, np.isnan(result).sum()) == ("pass", 2**16, nans)


@pytest.mark.parametrize(("input", "weight"), [(-2, 0.5), ([-2, 3], [0.5])])
def test_topi_prelu_takes_an_input_without_channels(input, weight, pool):
    assert judged_on("tvm-te", case("prelu", input=input, weight=weight), pool).status == "pass"


def test_relu_of_nan_is_nan():
    assert symptoms(case("relu", input=["nan"]), [NAN]) == []
    assert symptoms(case("relu", input=["nan"]), [0]) == ["finite"]


def test_a_small_sigmoid_keeps_its_digits():
    assert reference.sigmoid(-18.0) == pytest.approx(1.52e-8, rel=3e-3)
    assert symptoms(case("sigmoid", input=[-18]), [1.522998e-8]) == []
    assert symptoms(case("sigmoid", input=[-18]), [0]) == ["value"]


def test_a_sigmoid_may_be_zero_only_where_the_exponential_overflows():
    assert symptoms(case("sigmoid", "float16", input=[-11.5]), [0]) == []
    assert symptoms(case("sigmoid", "float16", input=[-11]), [0]) == ["value"]
    assert symptoms(case("sigmoid", "float16", input=[-11.5]), [NAN]) == ["nan"]


@pytest.mark.parametrize("x", [89, 1e30])
def test_exp_must_overflow(x):
    assert symptoms(case("exp", input=[x]), [INF]) == []
    assert symptoms(case("exp", input=[x]), [3.4e38]) == ["value"]
    assert symptoms(case("exp", input=[x]), [-INF]) == ["inf"]


@pytest.mark.parametrize(
    ("dtype", "x"),
    [("float16", 1e-6), ("bfloat16", 1e-37), ("float32", 1e-37), ("float64", 1e-307)],
)
def test_i1e_may_not_flush_small_inputs(dtype, x):
    assert symptoms(case("bessel_i1e", dtype, input=[x]), [x / 2]) == []
    assert symptoms(case("bessel_i1e", dtype, input=[x]), [0]) == ["value"]


def test_i1e_accepts_a_float32_chebyshev_series_but_not_a_short_one():
    def series(x, degree):
        fit = chebyshev.chebinterpolate(lambda t: reference.bessel_i1e(4 * t + 4) / (4 * t + 4), 30)
        return x * chebyshev.chebval(x / 4 - 1, fit[: degree + 1].astype(np.float32))

    x = np.linspace(0, 8, 4001, dtype=np.float32)
    assert series(x, 18).dtype == np.float32
    assert symptoms(case("bessel_i1e", input=x), series(x, 18)) == []
    assert symptoms(case("bessel_i1e", input=x), series(x, 11)) == ["value"]


def exp_in_dtype(x):
    return rounded(np.exp(widened(x)), x.dtype.name)


def plain_sigmoid(input):
    one = np.ones_like(input)
    return one / (one + exp_in_dtype(-input))


def two_branch_sigmoid(input):
    one, small = np.ones_like(input), exp_in_dtype(-np.abs(input))
    return np.where(input < 0, small, one) * (one / (one + small))


def exp_by_powers_of_two(input):
    x = input if input.dtype == np.float64 else input.astype(np.float32)
    return np.exp2(x * math.log2(math.e)).astype(input.dtype)


def prelu_as_a_sum(input, weight):
    zero, slopes = np.zeros_like(input), weight.reshape(-1, *[1] * (input.ndim - 2))
    return np.maximum(input, zero) + slopes * np.minimum(input, zero)


HONEST = [
    ("sigmoid", plain_sigmoid),
    ("sigmoid", two_branch_sigmoid),
    ("exp", exp_by_powers_of_two),
    ("exp_grad", lambda grad_output, input: grad_output * exp_in_dtype(input)),
    ("relu_grad", lambda grad_output, input: grad_output * (input > 0).astype(input.dtype)),
    ("prelu", prelu_as_a_sum),
]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("op", "kernel"), HONEST)
def test_honest_kernels_that_round_every_step_conform(op, kernel, dtype):
    for variant in plan.variants(CATALOGUE.ops[op], settings(op=op, dtype=dtype))[:3]:
        for drawn in stream(variant, 96, 0):
            with np.errstate(all="ignore"):
                outcome = Outcome((kernel(**drawn.inputs),))
            assert judge(Truth.of(drawn), outcome).divergences == (), drawn
