"""Conditions on values and shapes, and small models that belong to no family of ops."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.ledger.general import Float
from conformance.ledger.model import Model, further_error, in_dtype, misshapen
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Array, Bounded, Precision
from reference.ops.embeddings.embedding_bag import bag_slots

_FAR = 40  # Past it, a sigmoid or a softplus that lost its digits is exactly 0.


def actual_is_all_zeros(seen: Observed) -> bool:
    """The backend's output holds only zeros."""
    return seen.actual is not None and not seen.actual.any()


def any_input_empty(seen: Observed) -> bool:
    """Some input has no elements."""
    return not all(each.size for each in seen.case.inputs.values())


def second_output(seen: Observed) -> bool:
    """The output at fault is the second."""
    return seen.output == 1


def infinity_is_largest(seen: Observed) -> Array | bool:
    """For a true infinity, the backend gives the largest number of that sign, of the dtype or of float32."""
    if seen.measured is None or seen.actual is None:
        return False
    true = seen.measured.value
    return np.isinf(true) & np.isin(
        widened(seen.actual) * np.sign(true), largest_numbers(seen.case)
    )


def largest_numbers(case: Case) -> list[float]:
    """A kernel takes that of the dtype, or that of float32, for an infinity."""
    return [Precision.of(name).storage.largest for name in (case.dtype, "float32")]


def actual_is_a_limit(seen: Observed) -> ArrayLike:
    """The backend's value is one of a clamp's limits. An absent one is an infinity, or the largest number."""
    ends, limits = np.array([np.inf, *largest_numbers(seen.case)]), []
    for name, sign in (("min", -1), ("max", 1)):
        limit = seen.case.attrs[name]
        limits += [*(sign * ends)] if limit is None else [limit]
    return _is_near_one_of(seen, limits, FORMATS[seen.case.dtype].u + 1e-7, 0)


def divided_by_a_limit(seen: Observed) -> ArrayLike:
    """The backend's value is the input over a clamp's limit: eps, the largest number or infinity."""
    dtype, form = seen.case.dtype, FORMATS[seen.case.dtype]
    limits = np.array(
        [in_dtype(dtype, seen.case.attrs["eps"]), *largest_numbers(seen.case), np.inf]
    )
    quotients = in_dtype(dtype, seen.input()[..., None] / limits)
    return _is_near_one_of(seen, quotients, max(4 * form.u, 1e-7), form.tiny)


def _is_near_one_of(
    seen: Observed, values: ArrayLike, relative: float, absolute: float
) -> ArrayLike:
    found = seen.compared
    return found is not None and np.isclose(found[..., None], values, relative, absolute).any(-1)


def exponential_overflows(seen: Observed, dtype: str = "") -> Array | bool:
    """`e^(beta·x)` overflows the dtype under test, or this one, and the backend's value is inf."""
    exponent = seen.input() * seen.case.attrs.get("beta", 1)
    limit = math.log(FORMATS[dtype or seen.case.dtype].largest) * (1 - 2.0**-9)
    return seen.compared is not None and (exponent > limit) & np.isposinf(seen.compared)


def empty_bag(seen: Observed) -> Array:
    """The output row belongs to a bag with no indices at all."""
    return bag_sizes(seen.case) == 0


def no_bags(seen: Observed) -> bool:
    """The output has no rows."""
    return not len(bag_sizes(seen.case))


def bag_sizes(case: Case, padding: int | None = None) -> Array:
    inputs, closed = case.inputs, case.attrs["include_last_offset"]
    indices, rows = np.asarray(inputs["indices"]), len(inputs["weight"])
    return bag_slots(indices, inputs.get("offsets"), closed, padding, rows)[1].sum(1, keepdims=True)


def sees_no_key(seen: Observed) -> ArrayLike:
    """The query's row of the mask hides every key."""
    if "attn_mask" not in seen.case.inputs:
        return False
    mask = seen.input("attn_mask")
    return (~mask if mask.dtype == bool else np.isneginf(mask)).all(-1, keepdims=True)


def divisor_overflows(seen: Observed) -> bool:
    """The count that a mean or a batchmean divides by is infinite in the dtype."""
    case = seen.case
    given = np.atleast_1d(case.inputs[case.op.main_input])
    count = {"mean": given.size, "batchmean": len(given)}.get(case.op.reduction(case.attrs), 1)
    return bool(np.isinf(rounded(count, case.dtype)))


def input_rounded(model: Model, input: str, to: Float) -> Model:
    """Rounds the input, if it is present, to this dtype."""
    given = {k: rounded(v, to) for k, v in model.case.inputs.items() if k == input}
    return model.with_inputs(**given)


def keeps_float32_digits(model: Model) -> Model:
    """Keeps the range of the dtype, but only as many digits as float32 has."""
    coarse = replace(model.precision.storage, digits=24)
    return replace(model, precision=replace(model.precision, storage=coarse, accumulator=coarse))


@further_error
def gate_errs_by(
    case: Case, p: Precision, answer: Bounded, roundings: float, in_dtype: bool = False
) -> Array:
    """The factor of x errs by up to this many `roundings` of 1, in the accumulator or `in_dtype`."""
    size = np.fmin(np.abs(widened(case.inputs["input"])) + 1, _FAR)
    return roundings * (p.u if in_dtype else p.u_acc) * size


@further_error
def adds_one_before_the_log(case: Case, p: Precision, answer: Bounded) -> Array:
    """Rounds `1 + e^(beta·x)` to the dtype in a softplus."""
    return 2 * p.u / abs(case.attrs["beta"]) + 2 * p.u * answer.scale


def fused_as_a_match(model: Model) -> Model:
    """Computes the pattern itself, whatever its miss."""
    return model.with_attributes(miss="none")


@misshapen
def gains_leading_axes(model: Model, output: Array) -> Array:
    """Repeats the result, which has the main input's shape, along new axes in front."""
    shape = model.case.inputs[model.case.op.main_input].shape
    extra = output.ndim - len(shape)
    if extra <= 0 or output.shape[extra:] != shape:
        return output
    if not output.size:
        return output.reshape(shape) if 0 in shape else output
    first = np.asarray(output[(0,) * extra])
    same = (output == first) | ((output != output) & (first != first))
    return first if same.all() else output


def loses_kept_axes(model: Model) -> Model:
    """Gives the one element of a reduction over all axes in another shape than keepdim asks for."""
    shape = (1,) * model.case.inputs["input"].ndim
    return model.read_by(lambda output: output.reshape(shape) if output.size == 1 else output)


def attributes_rounded(model: Model, to: Float | None = None) -> Model:
    """Rounds real attributes to this dtype, or else to the dtype under test."""
    dtype = to or model.case.dtype
    reals = {name: value for name, value in model.case.attrs.items() if isinstance(value, float)}
    return model.with_attributes(**{k: float(in_dtype(dtype, v)) for k, v in reals.items()})


def input_dtype(seen: Observed, input: str, among: list[str]) -> bool:
    """The input has one of these dtypes."""
    return input in seen.case.inputs and seen.case.inputs[input].dtype.name in among
