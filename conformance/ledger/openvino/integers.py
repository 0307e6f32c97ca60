"""How OpenVINO's CPU plugin holds integers: in 32 bits at most, and in 8 bits as codes."""

from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, any_of, formula
from reference.numerics import Answer, Array, Bounded, Discrete, Precision


def keeps_integers_in_int32(model: Model) -> Model:
    """Keeps the low 32 bits of each input and result, with a sign. A constant is cut to that range."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        first, *places = model.derive(case, p)
        if isinstance(first, Discrete):
            places = [_given_int32(each) for each in places if isinstance(each, Discrete)]
            return _given_int32(first), *places
        if case.op.name == "argmax":
            return (first,)
        return (replace(first, value=first.value.astype(np.int32).astype(case.dtype)),)

    ends, case = np.iinfo(np.int32), model.case
    limits = {k: v for k in ("min", "max") if (v := case.attrs.get(k)) is not None}
    cut = model.with_attributes(**{k: min(max(v, ends.min), ends.max) for k, v in limits.items()})
    return replace(cut.with_inputs(**{k: _low(v) for k, v in case.inputs.items()}), derive=derive)


def _low(values: Array) -> Array:
    return values.astype(np.int32).astype(np.int64)


def _given_int32(answer: Discrete) -> Discrete:
    return replace(
        answer,
        objection=lambda result: answer.objection(_low(result)),
        mismatch=lambda outputs: answer.mismatch([*map(_low, outputs)]),
    )


@formula
def floors_a_float32_quotient_in_steps(case: Case, p: Precision) -> Bounded:
    """Truncates a quotient in float32, and multiplies it back in int32 for the floor and the remainder."""
    a, b = (case.inputs[name].astype(np.int32) for name in ("input", "other"))
    real = a.astype(np.float32) / b.astype(np.float32)
    cut = np.where(np.abs(real) < 2.0**31, real, -(2.0**31)).astype(np.int32)
    floor = cut - (((a < 0) != (b < 0)) & (a != cut * b))
    found = a - floor * b if case.op.name == "remainder" else floor
    return Bounded.exact(np.asarray(found).astype(case.dtype))


@formula
def saturates_integers(case: Case, p: Precision) -> Bounded:
    """Cuts a result to the dtype's range, where it should wrap. So it may ±alpha·other.

    With AVX2 it packs a result into 16 signed bits first, so a uint8 product past those is 0.
    """
    ends, alpha = np.iinfo(case.dtype), case.attrs.get("alpha")

    def cut(values: Array) -> Array:
        return np.asarray(np.clip(values, ends.min, ends.max))

    inputs = {name: values.astype(np.int64) for name, values in case.inputs.items()}
    true = case.op.definition.on_integers(**inputs, **case.attrs)
    found = [true, true.astype(np.int16)]
    if alpha:
        sign, multiple = 1 if case.op.name == "add" else -1, alpha * inputs["other"]
        found += [inputs["input"] + each for each in (sign * cut(multiple), cut(sign * multiple))]
    return any_of(Bounded.exact(cut(each).astype(case.dtype)) for each in found)


@formula
def rounds_a_quotient_to_nearest(case: Case, p: Precision) -> Bounded:
    """Rounds to even where it should truncate. A floor then takes one off that, as it should."""
    a, b = (case.inputs[name].astype(np.int64) for name in ("input", "other"))
    is_short = ((a < 0) != (b < 0)) & (a % b != 0) & (case.attrs["rounding_mode"] == "floor")
    return Bounded.exact(np.asarray(np.rint(a / b) - is_short).astype(case.dtype))
