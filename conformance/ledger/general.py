"""The conditions that any ledger may use. docs/reference/ledger.md lists them from here."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, rounded, widened
from conformance.ledger.model import Model, further_error, narrower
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


def input_rank(seen: Observed, input: str, among: list[int]) -> bool:
    """The input has one of these numbers of axes."""
    return input in seen.case.inputs and seen.case.inputs[input].ndim in among


def input_size(seen: Observed, input: str, low: int = 0, high: int = 2**63 - 1) -> bool:
    """The input's number of elements is in this range, ends included."""
    return input in seen.case.inputs and low <= seen.case.inputs[input].size <= high


def input_between(
    seen: Observed,
    input: str,
    low: float = -math.inf,
    high: float = math.inf,
    magnitude: bool = False,
) -> Array | bool:
    """An element of the input, or its `magnitude`, is in this range, ends included."""
    return _of_elements(seen, input, lambda values: _between(values, low, high, magnitude))


def input_is(seen: Observed, input: str, special: Special) -> Array | bool:
    """An element of the input is this kind of special value."""
    return _of_elements(seen, input, lambda values: _is(values, special, seen.case.dtype))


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


def error_within(seen: Observed, absolute: float = 0.0, bounds: float = 0.0) -> Array | bool:
    """The error is at most `absolute` plus this many times the bound."""
    found = seen.measured
    return found is not None and found.error <= absolute + bounds * found.bound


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


@further_error
def errs_by(
    case: Case,
    p: Precision,
    answer: Bounded,
    roundings: float,
    of: Float | None = None,
    relative: bool = False,
) -> Array | float:
    """Errs by so many more `roundings` of 1, or if `relative` of the result, in the dtype or `of` one."""
    return roundings * Precision.of(of or case.dtype).storage.u * (answer.scale if relative else 1)


def accumulates_in_dtype(model: Model) -> Model:
    """Keeps sums and coordinates in the 16-bit dtype instead of float32."""
    return replace(model, precision=replace(model.precision, accumulator=model.precision.storage))


def computes_in(model: Model, dtype: Float) -> Model:
    """Rounds to a narrower dtype: the inputs, or anything after them."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        inputs = {k: rounded(v, dtype) if is_float(v.dtype) else v for k, v in case.inputs.items()}
        pairs = zip(model.derive(case.with_inputs(**inputs), p), model.derive(case, p), strict=True)
        return tuple(_either(*pair) for pair in pairs)

    return replace(model, precision=narrower(model.precision, dtype), derive=derive)


def wraps_integers(model: Model) -> Model:
    """Keeps only the low 32 bits of each int64, in the inputs and in the results."""

    def wrapped(values: Array) -> Array:
        return values.astype(np.int32).astype(np.int64) if values.dtype == np.int64 else values

    inputs = {name: wrapped(values) for name, values in model.case.inputs.items()}
    return model.with_inputs(**inputs).revised(
        lambda case, p, answer: replace(answer, value=wrapped(answer.value))
    )


def _either(first: Answer, second: Answer) -> Answer:
    if isinstance(first, Bounded) and isinstance(second, Bounded):
        return replace(first, alternatives=lambda: [second, *first.alternatives()])
    return first


def _of_elements(seen: Observed, input: str, test: Callable[[Array], Array]) -> Array | bool:
    if input not in seen.case.inputs:
        return False
    mask = test(seen.input(input))
    return mask if seen.case.op.is_elementwise else bool(mask.any())


def _between(values: Array, low: float, high: float, magnitude: bool) -> Array:
    if magnitude:  # The lowest integer has no magnitude in its own dtype.
        values = (
            np.abs(values).astype(f"u{values.itemsize}")
            if values.dtype.kind == "i"
            else np.abs(values)
        )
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
