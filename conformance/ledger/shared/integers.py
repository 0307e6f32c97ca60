"""Arithmetic on integers that passes through a float, and so loses their last digits."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded
from conformance.ledger.model import any_of, formula, formula_of
from reference.numerics import FORMATS, Array, Bounded, Precision

_SUMS = ("sum", "matmul")


@formula
def integers_pass_through(
    case: Case,
    p: Precision,
    dtype: Literal["float32", "float64"],
    kept_in: Literal["int32"] | None = None,
    quotient: Literal["a/b", "a*(1/b)", "mended"] = "a/b",
) -> Bounded:
    """Rounds integers to this float, computes in it, and converts back: to `kept_in` first, if given.

    A `mended` floor is the truncated quotient, less one where the remainder says so.
    """
    inputs = {name: rounded(values, dtype) for name, values in case.inputs.items()}
    error: Array | float = 0.0
    if case.op.name in ("div", "remainder"):
        results = [*_divided(case, inputs["input"], inputs["other"], quotient)]
    else:
        true = case.op.definition(**inputs, **case.attrs)
        results, error = [np.trunc(rounded(true, dtype))], _error(case, inputs, true, dtype)
    if kept_in and case.op.name in ("sum", "amax"):
        error = np.where(_overflows_midway(case, inputs["input"], error, kept_in), np.inf, error)
    return any_of(
        Bounded(whole.astype(case.dtype), np.abs(each), np.broadcast_to(bound, whole.shape))
        for each in results
        for whole, bound in _converted(np.asarray(each, np.float64), error, kept_in or case.dtype)
    )


@formula
def takes_integers_for_float32(case: Case, p: Precision) -> Any:
    """Rounds the inputs to float32, and gives the op's result on those reals."""
    return formula_of(case, p, **{k: rounded(v, "float32") for k, v in case.inputs.items()})


def _divided(case: Case, a: Array, b: Array, kind: str) -> Iterator[Array]:
    quotient = a * (1 / b) if kind == "a*(1/b)" else a / b
    left = a - np.floor(quotient) * b
    if case.op.name == "remainder":
        yield left
    elif case.attrs["rounding_mode"] == "trunc":
        yield np.trunc(quotient)
    elif kind != "mended":
        yield np.floor(quotient)
    else:  # The one is taken off the float, or off the integer.
        is_short = ((a < 0) != (b < 0)) & (left != 0)
        yield from (np.trunc(quotient).astype(each) - is_short for each in (a.dtype, np.float64))


def _error(case: Case, inputs: dict[str, Array], true: Array, dtype: str) -> Array | float:
    """A power may be one ULP off. A sum in any order is exact while the float holds all its terms."""
    u = FORMATS[dtype].u
    if case.op.name == "pow":
        return np.floor(2 * u * np.abs(true) * (np.abs(true) > 1 / u))
    if case.op.name not in _SUMS:
        return 0.0
    size = case.op.definition(**{k: np.abs(v) for k, v in inputs.items()}, **case.attrs)
    x = inputs["input"]
    count = x.size // max(size.size, 1) if case.op.name == "sum" else x.shape[-1]
    return np.where(size > 1 / u, (count + 1) * u * size, 0)


def _overflows_midway(case: Case, x: Array, error: Array | float, dtype: str) -> Array | bool:
    """Such a reduction keeps a part of its result as an integer, which may not hold it."""
    if not np.array_equal(case.inputs["input"], case.inputs["input"].astype(dtype)):
        return False
    sides = (x,) if case.op.name == "amax" else (x, -x)
    most = np.max([case.op.definition(np.maximum(each, 0), **case.attrs) for each in sides], 0)
    return np.asarray(most + error > np.iinfo(dtype).max)


def _converted(reals: Array, error: Array | float, dtype: str) -> Iterator[tuple[Array, Array]]:
    """Past the range, a conversion gives its nearest end, or on x86 the lowest number. LLVM makes
    a uint64 from a signed conversion, whose lowest number reads as 2⁶³.
    """
    ends = np.iinfo(dtype)
    low, high = (np.array(end, dtype) for end in (ends.min, ends.max))
    is_inside = (reals >= ends.min) & (reals < float(ends.max + 1))
    inside = np.where(is_inside, reals, 0).astype(dtype)
    nearest = np.where(is_inside, inside, np.where(reals > 0, high, low))
    yield nearest, np.asarray(error)
    for past in (low, high // 2 + 1) if dtype == "uint64" else (low,):
        yield np.where(reals + error < float(ends.max + 1), nearest, past), np.zeros(())
