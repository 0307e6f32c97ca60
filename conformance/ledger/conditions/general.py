"""Predicates and models for any op."""

import math
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Answer, Array, Bounded, Precision

Special = Literal["nan", "inf", "-inf", "infinite", "non-finite", "zero", "subnormal"]
Float = Literal["float16", "bfloat16", "float32", "float64"]


def attribute(seen: Observed, name: str, among: list[Any]) -> bool:
    """The attribute has one of these values."""
    value = seen.case.attrs.get(name)
    return (list(value) if isinstance(value, tuple) else value) in among


def attribute_given(seen: Observed, name: str) -> bool:
    """The attribute is not at its default."""
    return seen.case.attrs.get(name) != seen.case.op.definition.attributes.get(name)


def attribute_between(
    seen: Observed, name: str, low: float = -math.inf, high: float = math.inf
) -> bool:
    """The attribute is a number in this range, ends included."""
    value = seen.case.attrs.get(name)
    return isinstance(value, int | float) and low <= value <= high


def input_given(seen: Observed, input: str) -> bool:
    """The optional input is present."""
    return input in seen.case.inputs


def input_dtype(seen: Observed, input: str, among: list[str]) -> bool:
    """The input has one of these dtypes."""
    return input in seen.case.inputs and seen.case.inputs[input].dtype.name in among


def input_rank(seen: Observed, input: str, among: list[int]) -> bool:
    """The input has one of these numbers of axes."""
    return input in seen.case.inputs and seen.case.inputs[input].ndim in among


def input_size(seen: Observed, input: str, low: int = 0, high: int = 2**63 - 1) -> bool:
    """The input's number of elements is in this range, ends included."""
    return input in seen.case.inputs and low <= seen.case.inputs[input].size <= high


def has_no_columns(seen: Observed, input: str) -> bool:
    """The input's last axis has size 0."""
    return input in seen.case.inputs and seen.case.inputs[input].shape[-1:] == (0,)


def size_to_the_rank(seen: Observed, input: str, low: int) -> bool:
    """The input's number of elements, raised to its number of axes, is at least this."""
    given = seen.case.inputs.get(input)
    return given is not None and given.size**given.ndim >= low


def input_between(
    seen: Observed,
    input: str,
    low: float = -math.inf,
    high: float = math.inf,
    magnitude: bool = False,
) -> Array | bool:
    """An element of the input, or its `magnitude`, is in this range, ends included."""
    values = seen.input(input)
    return values is not None and _by_element(seen, _between(values, low, high, magnitude))


def input_is(seen: Observed, input: str, special: Special) -> Array | bool:
    """An element of the input is this kind of special value."""
    values = seen.input(input)
    return values is not None and _by_element(seen, _is(values, special, seen.case.dtype))


def static_shapes(seen: Observed) -> bool:
    """The program was built for fixed shapes."""
    return seen.case.static


def layout(seen: Observed, input: str, among: list[str]) -> bool:
    """The input is handed over in one of these memory layouts."""
    return seen.case.layouts.get(input) in among


def expected_between(
    seen: Observed, low: float = -math.inf, high: float = math.inf, magnitude: bool = False
) -> Array | bool:
    """The true value, or its `magnitude`, is in this range, ends included."""
    return seen.measured is not None and _between(seen.measured.value, low, high, magnitude)


def expected_is(seen: Observed, special: Special) -> Array | bool:
    """The true value is this kind of special value."""
    return seen.measured is not None and _is(seen.measured.value, special, seen.case.dtype)


def actual_is(seen: Observed, special: Special) -> Array | bool:
    """The backend's value is this kind of special value."""
    return seen.actual is not None and _is(widened(seen.actual), special, seen.case.dtype)


def actual_among(seen: Observed, values: list[float]) -> Array | bool:
    """The backend's value is one of these."""
    return seen.actual is not None and np.isin(widened(seen.actual), values)


def infinity_is_largest(seen: Observed) -> Array | bool:
    """For a true infinity, the backend gives the largest number of that sign, of the dtype or of float32."""
    if seen.measured is None or seen.actual is None:
        return False
    true, ends = (
        seen.measured.value,
        [FORMATS[name].largest for name in (seen.case.dtype, "float32")],
    )
    return np.isinf(true) & np.isin(widened(seen.actual) * np.sign(true), ends)


def any_input_is(seen: Observed, special: Special) -> bool:
    """Some element of some real input is this kind of special value."""
    reals = (widened(each) for each in seen.case.inputs.values() if is_float(each.dtype))
    return any(_is(each, special, seen.case.dtype).any() for each in reals)


def any_input_empty(seen: Observed) -> bool:
    """Some input has no elements."""
    return not all(each.size for each in seen.case.inputs.values())


def second_output(seen: Observed) -> bool:
    """The output at fault is the second."""
    return seen.output == 1


def actual_is_all_zeros(seen: Observed) -> bool:
    """The backend's output holds only zeros."""
    return seen.actual is not None and not seen.actual.any()


def actual_between(
    seen: Observed, low: float = -math.inf, high: float = math.inf, magnitude: bool = False
) -> Array | bool:
    """The backend's value, or its `magnitude`, is in this range, ends included."""
    return seen.actual is not None and _between(widened(seen.actual), low, high, magnitude)


def actual_dtype(seen: Observed, among: list[str]) -> bool:
    """The backend's output has one of these dtypes."""
    return seen.actual is not None and seen.actual.dtype.name in among


def actual_shape(seen: Observed, shape: list[int]) -> bool:
    """The backend's output has this shape."""
    return seen.actual is not None and list(seen.actual.shape) == shape


def shaped_like(seen: Observed, input: str) -> bool:
    """The backend's output has the shape of this input."""
    return input in seen.case.inputs and actual_shape(seen, list(seen.case.inputs[input].shape))


def more_axes_than(seen: Observed, input: str) -> bool:
    """The backend's output has more axes than this input."""
    given = seen.case.inputs.get(input)
    return given is not None and seen.actual is not None and seen.actual.ndim > given.ndim


def lists_every_size(seen: Observed, input: str) -> bool:
    """The backend's output is the list of this input's sizes."""
    given = seen.case.inputs.get(input)
    return given is not None and seen.actual is not None and seen.actual.tolist() == [*given.shape]


def infinite_in_place(seen: Observed, input: str) -> Array | bool:
    """The input has the output's shape, and its element in the same place is infinite."""
    return shaped_like(seen, input) and np.isinf(widened(seen.case.inputs[input]))


def error_within(seen: Observed, absolute: float = 0.0, bounds: float = 0.0) -> Array | bool:
    """The error is at most `absolute` plus this many times the bound."""
    found = seen.measured
    return found is not None and found.error <= absolute + bounds * found.bound


def sum_overflows(seen: Observed) -> Array | bool:
    """With `reduction="sum"`, the result could round past the dtype's largest number."""
    if "reduction" not in seen.case.attrs:
        return False
    total = replace(seen.case, attrs={**seen.case.attrs, "reduction": "sum"}).answers()[0]
    largest = Precision.of(seen.case.dtype).storage.largest
    return isinstance(total, Bounded) and np.abs(total.value) + total.bound > largest


def message(seen: Observed, contains: list[str]) -> bool:
    """The exception's message contains one of these texts."""
    return any(text in seen.outcome.message for text in contains)


def with_attribute(model: Model, name: str, value: Any) -> Model:
    """Computes as if the attribute had this value."""
    return model.with_attributes(**{name: value})


def with_default(model: Model, name: str) -> Model:
    """Ignores the attribute or the optional input."""
    case, defaults = model.case, model.case.op.definition.attributes
    if name in defaults:
        return with_attribute(model, name, defaults[name])
    return replace(
        model, case=replace(case, inputs={k: v for k, v in case.inputs.items() if k != name})
    )


def attributes_rounded(model: Model, to: Float | None = None) -> Model:
    """Rounds real attributes to this dtype, or else to the dtype under test."""
    attrs = {
        name: float(widened(rounded(value, to or model.case.dtype)))
        if isinstance(value, float)
        else value
        for name, value in model.case.attrs.items()
    }
    return replace(model, case=replace(model.case, attrs=attrs))


def input_rounded(model: Model, input: str, to: Float) -> Model:
    """Rounds the input, if it is present, to this dtype."""
    given = {k: rounded(v, to) for k, v in model.case.inputs.items() if k == input}
    return replace(model, case=model.case.with_inputs(**given))


def errs_by(
    model: Model, roundings: float, of: Float | None = None, relative: bool = False
) -> Model:
    """Errs by so many more `roundings` of 1, or if `relative` of the result, in the dtype or `of` one."""
    unit = roundings * FORMATS[of or model.case.dtype].u
    return model.widened(lambda case, p, answer: unit * (answer.scale if relative else 1))


def accumulates_in_dtype(model: Model) -> Model:
    """Keeps sums and coordinates in the 16-bit dtype instead of float32."""
    return replace(model, precision=replace(model.precision, accumulator=model.precision.storage))


def computes_in(model: Model, dtype: Float) -> Model:
    """Rounds to a narrower dtype: the inputs, or anything after them."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        inputs = {k: rounded(v, dtype) if is_float(v.dtype) else v for k, v in case.inputs.items()}
        pairs = zip(model.derive(case.with_inputs(**inputs), p), model.derive(case, p), strict=True)
        return tuple(_either(*pair) for pair in pairs)

    narrow = replace(Precision.of(dtype), work=model.precision.work)
    return replace(model, precision=narrow, derive=derive)


def _either(first: Answer, second: Answer) -> Answer:
    if isinstance(first, Bounded) and isinstance(second, Bounded):
        return replace(first, alternatives=lambda: [second, *first.alternatives()])
    return first


def _by_element(seen: Observed, mask: Array) -> Array | bool:
    return mask if seen.case.op.is_elementwise else bool(mask.any())


def _between(values: Array, low: float, high: float, magnitude: bool) -> Array:
    values = np.abs(values) if magnitude else values
    return (values >= low) & (values <= high)


def _is(values: Array, special: Special, dtype: str) -> Array:
    if special == "subnormal":
        return (values != 0) & (
            np.abs(values) < FORMATS.get(dtype, FORMATS["float32"]).smallest_normal
        )
    if special in ("inf", "-inf", "zero"):
        return values == (0 if special == "zero" else float(special))
    nan, infinite = np.isnan(values), np.isinf(values)
    return {"nan": nan, "infinite": infinite, "non-finite": nan | infinite}[special]
