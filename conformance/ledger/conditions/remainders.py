"""Predicates and models for the remainder of a division."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from conformance.ledger.summation import in_dtype
from reference.bounds import Array, Bounded, Precision

Quotient = Literal["a/b", "a*(1/b)", "a//b"]
_QUOTIENTS: dict[Quotient, Callable[[Array, Array], Array]] = {
    "a/b": np.divide,
    "a*(1/b)": lambda a, b: a * np.reciprocal(b),
    "a//b": np.floor_divide,
}


def quotient_overflows(seen: Observed) -> Array:
    """The quotient of the operands is past the range of float32, or of float64."""
    a, b = (np.abs(widened(seen.case.inputs[name])) for name in ("input", "other"))
    p = Precision.of(seen.case.dtype)
    return a / b >= p.accumulator.largest * (1 - 4 * p.u_acc)


def rounds_quotient_and_product(model: Model, quotient: Quotient = "a/b") -> Model:
    """Takes a remainder as `a − q·b`, where q is the floor of the `quotient`: `a/b`, `a*(1/b)` or
    Python's `a//b`. Each step is rounded to the dtype or the accumulator, or the last two are fused.
    """

    def formula(case: Case, p: Precision) -> Bounded:
        accumulator = "float64" if case.dtype == "float64" else "float32"
        a, b = (rounded(case.inputs[name], accumulator) for name in ("input", "other"))
        dtypes = [*dict.fromkeys((case.dtype, accumulator))]
        floors = [np.floor(in_dtype(dtype, _QUOTIENTS[quotient](a, b))) for dtype in dtypes]
        wholes = [in_dtype(dtype, each) for each in floors for dtype in dtypes]
        results = [a - in_dtype(dtype, whole * b) for whole in wholes for dtype in dtypes]
        results += [_fused(p, a, whole, b) for whole in wholes]
        stored = (in_dtype(case.dtype, in_dtype(accumulator, each)) for each in results)
        first, *others = (Bounded.exact(np.asarray(each, p.work)) for each in stored)
        return replace(first, alternatives=lambda: others)

    return model.computing(formula)


def _fused(p: Precision, a: Array, q: Array, b: Array) -> Array:
    """`a − q·b` from the products of their halves, which are exact."""
    found = np.asarray(a, p.work)
    for x, y in itertools.product(_halves(p, q), _halves(p, b)):
        found = found - x * y
    return np.where(np.isfinite(found), found, a - q * b)


def _halves(p: Precision, values: Array) -> tuple[Array, Array]:
    whole = np.asarray(values, p.work)
    fraction, exponent = np.frexp(whole)
    high = np.ldexp(np.rint(fraction * 2**26), exponent - 26)
    return high, whole - high
