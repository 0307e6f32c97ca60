"""A remainder that is taken from a rounded quotient."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import rounded, widened
from conformance.ledger.model import any_of, formula, in_dtype
from reference.numerics import Array, Bounded, Precision, domain

Quotient = Literal["a/b", "a*(1/b)", "a//b"]
_Step = Callable[[Array], Array]


@formula
def rounds_quotient_and_product(
    case: Case, p: Precision, quotient: Quotient = "a/b", may_cut: bool = False
) -> Bounded:
    """Takes a remainder as `a − q·b`, where q is the floor of the `quotient`: `a/b`, `a*(1/b)` or
    Python's `a//b`. Each step is rounded to the dtype or the accumulator, or the last two are fused.
    With `may_cut`, a bfloat16 step may be cut off instead.
    """
    domain.require(not case.op.of_integers, "it is a model of arithmetic on reals")
    accumulator = "float64" if case.dtype == "float64" else "float32"
    a, b = (rounded(case.inputs[name], accumulator) for name in ("input", "other"))
    stores: list[_Step] = [partial(in_dtype, case.dtype)]
    stores += [_cut_to_bfloat16] * (may_cut and case.dtype == "bfloat16")
    steps = stores + [partial(in_dtype, accumulator)] * (accumulator != case.dtype)
    floors = [np.floor(step(q)) for q in _quotients(quotient, a, b, steps) for step in steps]
    wholes = [step(each) for each in floors for step in steps]
    results = [a - step(whole * b) for whole in wholes for step in steps]
    results += [_fused(p, a, whole, b) for whole in wholes]
    stored = (store(in_dtype(accumulator, each)) for each in results for store in stores)
    return any_of(Bounded.exact(np.asarray(each, p.work)) for each in stored)


def _quotients(kind: Quotient, a: Array, b: Array, steps: list[_Step]) -> list[Array]:
    if kind == "a*(1/b)":
        flushed = np.where(np.abs(1 / b) < np.finfo(b.dtype).smallest_normal, 0, 1 / b)
        return [a * step(each).astype(a.dtype) for each in (1 / b, flushed) for step in steps]
    return [a / b if kind == "a/b" else a // b]


def _cut_to_bfloat16(values: Array) -> Array:
    bits = rounded(values, "float32").view(np.uint32) & np.uint32(0xFFFF0000)
    return widened(np.asarray(bits).view(np.float32))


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
