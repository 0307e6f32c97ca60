"""OpenVINO turns QuantizeLinear into a FakeQuantize of a range, and works on codes in float32."""

from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.layouts import CONSTANT
from conformance.ledger.model import (
    Model,
    any_of,
    changed_answer,
    in_dtype,
    real,
    revision,
    tracked,
)
from conformance.ledger.observed import Observed
from conformance.ledger.shared.conversions import Conversion, with_codes
from reference.numerics import FORMATS, Array, Bounded, Precision, Tracked, domain
from reference.numerics.arithmetic import divide
from reference.shared.integer_products import images, operand

_FLOAT32 = FORMATS["float32"]


def scales_an_earlier_axis(seen: Observed) -> bool:
    """With one scale for each place along an axis that is not the last."""
    x, scale = seen.case.inputs["input"], seen.case.inputs["scale"]
    return bool(scale.ndim == 1 and x.ndim and seen.case.attrs["axis"] % x.ndim < x.ndim - 1)


def actual_has_a_place_for_each_scale(seen: Observed) -> bool:
    x, scale = seen.case.inputs["input"], seen.case.inputs["scale"]
    return seen.actual is not None and seen.actual.shape == (*x.shape[:-1], *scale.shape)


def lays_scales_along_the_last_axis(model: Model) -> Model:
    """One for each place. Past the last of constant ones, it reads whatever follows in memory."""
    given, length = model.case.inputs, model.shape[-1]
    count = given["scale"].size
    fits = count == length or model.case.layouts.get("scale") == CONSTANT
    domain.require(fits, "the scales do not broadcast")
    laid_out = {name: np.resize(given[name], length) for name in ("scale", "zero_point")}
    beyond = np.arange(length) >= count

    def opened(case: Case, p: Precision, answer: Bounded) -> Bounded:
        assert answer.ends
        ends = np.where(beyond, -np.inf, answer.ends[0]), np.where(beyond, np.inf, answer.ends[1])
        return replace(answer, bound=np.where(beyond, np.inf, answer.bound), ends=ends)

    return model.with_inputs(**laid_out).with_attributes(axis=-1, block_size=0).revised(opened)


@changed_answer
def loses_the_range(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """Where its ends are swapped, or float32 cannot hold their products with the number of codes."""
    given = Conversion.of(case)
    grid = given.grid
    lost = (given.scale < 0) | (given.scale * (grid.most - grid.least) ** 2 > _FLOAT32.largest)
    ends = (grid.least, grid.most, 0, np.iinfo(answer.value.dtype).min)
    return any_of([answer, *(with_codes(answer, np.asarray(end), lost) for end in ends)])


@revision
def rounds_to_float16_first(model: Model, case: Case, p: Precision) -> Bounded:
    steps = divide(tracked(case, p), Tracked.exact(p, Conversion.of(case).scale))
    one, zero = np.ones((), case.inputs["scale"].dtype), np.zeros((), np.float32)
    ends = (in_dtype("float16", steps.value + side * steps.reach) for side in (-1, 1))
    cases = (case.with_inputs(input=end, scale=one, zero_point=zero) for end in ends)
    return any_of(model.answer(each, p, block_size=0) for each in cases)


@changed_answer
def scales_before_it_subtracts(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """Each product is rounded, and may overflow. It may flush a subnormal scale in just one of them."""
    given = Conversion.of(case)
    size = np.abs(given.scale)
    terms = (np.abs(given.input) + np.abs(given.zero)) * size
    more = np.where(size < p.flush, 1, 2 * p.u) * np.where(size < np.inf, terms, 0)
    overflows = p.overflows(terms) | np.isinf(size)
    return Bounded(answer.value, terms, answer.bound + more, overflows=overflows)


@changed_answer
def scales_weights_before_it_subtracts(case: Case, p: Precision, answer: Bounded) -> Bounded:
    """The same in each weight. One that should be 0 then need not make NaN of an infinite input."""
    x, weight, bits = real(case, p), case.inputs["weight"], case.attrs["bits"]
    steps = np.abs(real(case, p, "scales")).reshape(weight.shape[:2])
    sizes = np.repeat(steps, weight.shape[2] * 8 // bits, 1)[:, : x.shape[-1]]
    more = 4 * p.u * 2**bits * (np.abs(np.nan_to_num(x, posinf=0, neginf=0)) @ sizes.T)
    wider = Bounded(answer.value, answer.scale, answer.bound + more, overflows=answer.overflows)
    lost = np.isnan(answer.value) & np.isinf(x).any(-1, keepdims=True)
    ends = (Bounded.exact(np.where(lost, end, answer.value)) for end in (-np.inf, np.inf))
    return any_of([wider, *ends])


def adds_codes_in_float32(model: Model) -> Model:
    """A sum is exact while its terms' sizes stay within 2²⁴. One past int32 is either end of that."""

    def answer(case: Case, p: Precision) -> Bounded:
        exact, (first, second) = model.answer(case, p), _operands(case)
        sizes = {"input": first, _second(case): second}
        total = model.answer(replace(case, inputs=sizes), p).scale
        count = second[0].size if second.ndim == 4 else first.shape[-1]
        bound = np.where(total > 2**_FLOAT32.digits, count * _FLOAT32.u * total, 0)
        overflows, ends = exact.scale + bound >= 2**31, np.iinfo(np.int32)
        cut = (np.where(overflows, end, exact.value) for end in (ends.min, ends.max))
        return any_of([replace(exact, bound=bound), *map(Bounded.exact, cut)])

    return model.computing(answer)


def _operands(case: Case) -> list[Array]:
    """The sizes of their steps from their zero points."""
    x, zero, other = case.inputs["input"], case.inputs.get("input_zero_point"), _second(case)
    weight, weight_zero = case.inputs[other], case.inputs.get(f"{other}_zero_point")
    if other == "weight":
        found = images(x, weight, zero, weight_zero)
    else:
        found = operand("input", x, zero, -1), operand(other, weight, weight_zero, -2)
    return [np.abs(each.steps()).astype(np.uint8) for each in found]


def _second(case: Case) -> str:
    return [*case.op.inputs][1]
