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


def rounds_quotient_and_product(
    model: Model, quotient: Quotient = "a/b", may_fuse: bool = False
) -> Model:
    """Takes a remainder as `a − q·b`, where q is the floor of the `quotient`: `a/b`, `a*(1/b)` or
    Python's `a//b`. Each step is rounded to the dtype or the accumulator, but a product that it
    `may_fuse` need not be.
    """

    def formula(case: Case, p: Precision) -> Bounded:
        accumulator = "float64" if case.dtype == "float64" else "float32"
        a, b = (rounded(case.inputs[name], accumulator) for name in ("input", "other"))
        dtypes = [*dict.fromkeys((case.dtype, accumulator))]
        floors = [np.floor(in_dtype(dtype, _QUOTIENTS[quotient](a, b))) for dtype in dtypes]
        wholes = [in_dtype(dtype, each) for each, dtype in itertools.product(floors, dtypes)]
        products = (
            in_dtype(dtype, whole * widened(b))
            for whole, dtype in itertools.product(wholes, dtypes + ["float64"] * may_fuse)
        )
        results = (in_dtype(case.dtype, in_dtype(accumulator, a - each)) for each in products)
        first, *others = (Bounded.exact(np.asarray(each, p.work)) for each in results)
        return replace(first, alternatives=lambda: others)

    return model.computing(formula)
