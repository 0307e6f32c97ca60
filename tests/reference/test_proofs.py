"""The references against mpmath, and the gradients against derivatives of their forward references."""

import itertools

import numpy as np
import pytest
from mpmath import mp, mpf

import reference
from conformance.inputs.build import example_case
from conformance.inputs.strategies import stream
from conformance.ops import CATALOGUE
from conformance.planning import plan
from reference.numerics import Bounded, Precision
from tests import oracles
from tests.helpers import QUANTIZED_OPS, settings

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(np.finfo(np.longdouble).nmant <= 52, reason="needs a wide long double"),
]

DISCRETE = {"nms", "batched_nms", "nms_filter", "quantized_sigmoid", "size", "topk"}
# A pattern is proved against its own graph, in test_onnx_nodes.py.
# The quantized ops have no float64, and are proved in test_codes.py.
REAL = [name for name in reference.__all__ if name not in {*DISCRETE, *QUANTIZED_OPS}]
SHARE = 1 / 64  # Of the float64 bound, that a reference's own error may take.
VANISHES = mpf(2) ** -1100  # Below every number of float64.
MOST_ELEMENTS = {name: 16 for name, op in CATALOGUE.ops.items() if op.gradient_of}
MOST_ELEMENTS["roi_align_grad"] = 48
GRIDS = {
    "linear": np.linspace(-45, 45, 181),
    "logarithmic": np.concatenate([sign * np.logspace(-300, 300, 121) for sign in (1, -1)]),
}


def variants(op):
    chosen = settings(op=op, backend="torch", dtype="float64")
    return [
        variant for variant in plan.variants(CATALOGUE.ops[op], chosen) if variant.static is None
    ]


def exact(value):
    if not np.isfinite(value):
        return mpf(float(value))
    fraction, exponent = np.frexp(np.longdouble(value))
    return mp.ldexp(int(np.ldexp(fraction, 64)), int(exponent) - 64)


def bad_points(case):
    """Where the reference is further from the oracle than its share of the bound."""
    case = case.with_inputs(
        **{k: v + v.dtype.type(0) for k, v in case.inputs.items()}
    )  # mpmath has no −0.
    inputs = {k: oracles.each(mpf, v) if v.dtype.kind == "f" else v for k, v in case.inputs.items()}
    with mp.workdps(50):
        found = oracles.find(case.op.name)(**inputs, **case.variant().keywords)
        answers = [answer for answer in case.answers() if isinstance(answer, Bounded)]
        for answer, true in zip(
            answers, found if isinstance(found, tuple) else [found], strict=True
        ):
            assert np.shape(true) == np.shape(answer.value)
            true = np.asarray(true, object)
            for at in np.ndindex(true.shape):
                if not any(
                    agrees(a, at, true[at])
                    for a in itertools.chain([answer], answer.alternatives())
                ):
                    yield at, np.asarray(answer.value)[at], true[at], case.inputs, case.attrs


def agrees(answer: Bounded, at, true):
    if (
        np.isinf(np.asarray(answer.bound)[at])
        and np.broadcast_to(answer.overflows, answer.value.shape)[at]
    ):
        return True  # A step overflows, so any result conforms.
    value = exact(np.asarray(answer.value)[at])
    if mp.isnan(true) or mp.isnan(value):
        return mp.isnan(true) and mp.isnan(value)
    if min(abs(true), abs(value)) > np.finfo(np.float64).max:
        return mp.sign(true) == mp.sign(value)
    return abs(value - true) <= max(SHARE * exact(np.asarray(answer.bound)[at]), VANISHES)


def has_a_kink(case):
    """The oracle of a gradient takes differences, which a tie in a maximum spoils."""
    if case.op.name != "embedding_bag_grad" or case.attrs["mode"] != "max":
        return False
    return (np.diff(np.sort(case.inputs["weight"], 0), axis=0) == 0).any()


@pytest.mark.parametrize("op", REAL)
@pytest.mark.rotates
def test_generated_cases_agree_with_mpmath(op):
    most, every, checked = MOST_ELEMENTS.get(op, 120), variants(op), 0
    for variant in every:
        for case in stream(variant, max(300 // len(every), 12), 0):
            small = case.size <= most and sum(np.size(a.value) for a in case.answers()) <= most
            if (
                small
                and not has_a_kink(case)
                and all(np.isfinite(array).all() for array in case.inputs.values())
            ):
                assert list(bad_points(case)) == []
                checked += 1
    assert checked >= 40


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("op", REAL)
@pytest.mark.rotates
def test_grids_agree_with_mpmath(op, grid):
    """The main input takes the grid's values in turn, and the others keep plain ones."""
    name, points, checked = CATALOGUE.ops[op].main_input, GRIDS[grid], 0
    examples = sorted(
        (example_case(variant) for variant in variants(op)), key=lambda case: case.size
    )
    examples, start = itertools.cycle(examples[:6]), 0
    while start < len(points):
        example = next(examples)
        shape = example.inputs[name].shape
        case = example.with_inputs(**{name: np.resize(points[start:], shape)})
        start += example.inputs[name].size
        try:
            case.answers()
        except ValueError:  # Half of a grid is negative, which not every op takes.
            continue
        assert list(bad_points(case)) == []
        checked += case.inputs[name].size
    assert checked >= len(points) / 3


@pytest.mark.parametrize("op", [name for name in REAL if CATALOGUE.ops[name].gradient_of])
def test_gradient_is_the_derivative_of_its_forward_reference(op):
    forward = getattr(reference, op.removesuffix("_grad"))
    for variant in variants(op):
        case = example_case(variant)
        inputs = {k: v for k, v in case.inputs.items() if k != "grad_output"}
        # A gradient without a reduction is that of the unreduced op.
        attrs = {
            k: case.attrs.get(k, "none")
            for k in forward.attributes
            if k in {*case.attrs, "reduction"}
        }
        name = case.op.gradient_of
        x, (answer,) = case.inputs[name].astype(np.longdouble), case.answers()
        for at in list(np.ndindex(x.shape))[:12]:
            step, sums = np.longdouble(min(abs(x[at]), 1) or 1) / 4096, []
            for multiple in (-2, -1, 1, 2):
                moved = x.copy()
                moved[at] += multiple * step
                (value,) = forward.answers(
                    Precision.of("float64"), **inputs | {name: moved}, **attrs
                )
                sums.append(value.value * case.inputs["grad_output"])
            slope = np.sum(sums[0] - 8 * sums[1] + 8 * sums[2] - sums[3]) / (12 * step)
            np.testing.assert_allclose(np.asarray(answer.value)[at], slope, rtol=1e-11, atol=1e-12)
