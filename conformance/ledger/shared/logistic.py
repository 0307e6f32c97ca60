"""Losses that are exported as the logarithm of a sigmoid."""

from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, revision
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.summation import flat, in_any_order
from reference.numerics import Answer, Array, Bounded, Precision
from reference.numerics.terms import reduced
from reference.shared.logistic import bce_operands

Loses = Literal["log near 1", "underflow", "complement", "small sigmoids"]
Fault = Literal["log1p", "underflows", "complement", "coarse"]


@revision
def log_of_sigmoid(model: Model, case: Case, p: Precision, loses: list[Loses]) -> Bounded:
    """BCE from a rounded sigmoid s, whose logarithm `loses` its accuracy: where s is near 1, where
    s underflows, in `1 − s`, or because s itself is only right to an absolute 4u.
    """
    terms, (x, _, w, q) = model.answer(case, p, reduction="none"), _operands(case, p)
    small = 1 + np.exp(-x)  # 1/s
    shares = {
        "log near 1": np.full(x.shape, 4 * p.u),
        "underflow": max(p.storage.smallest_normal, 1 / p.storage.largest) * small,
        "complement": 4 * p.u * (1 + np.exp(x)),
        "small sigmoids": 4 * p.u * small,
    }
    share = np.sum([shares[name] for name in loses], axis=0)
    lost = share >= 1
    error = np.where(lost, np.inf, -np.log1p(-share) * np.abs(w) * (1 + np.abs(q)))
    overflows = terms.overflows | lost | p.overflows(terms.scale + np.where(lost, 0, error))
    terms = replace(terms, bound=terms.bound + error, overflows=overflows)
    return reduced(p, terms, case.attrs["reduction"])


def logs_a_rounded_sigmoid(model: Model, fault: Fault) -> Model:
    """Follows BCE step by step. The `fault`: `log1p` is `log(1 + z)`; the sigmoid s is rounded and
    `underflows`; its `complement` is `1 − s` too; or s is `coarse`, right to 4 roundings of 1 in
    the accumulator.
    """
    faults = model.faults | {fault}

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        terms, reduction = _terms(case, p, faults), case.attrs["reduction"]
        if reduction == "none":
            return (terms.answer(),)
        divisor = terms.low.size if reduction == "mean" else 1
        return ((in_any_order(p, flat(terms)) / divisor).answer(),)

    return replace(model, derive=derive, faults=faults)


def _operands(case: Case, p: Precision) -> tuple[Array, Array, Array, Array]:
    given = case.inputs
    return bce_operands(
        p, given["input"], given["target"], *map(given.get, ("weight", "pos_weight"))
    )


def _terms(case: Case, p: Precision, faults: frozenset[str]) -> Span:
    x, t, w, q = _operands(case, p)
    miss = _minus_log_sigmoid(p, x, faults)
    if "complement" in faults:
        first = ((miss * t).rounded(p) * q).rounded(p)
        second = _minus_log_complement(p, x) * (1 - t)
    else:
        # 1 + (q − 1)·t can cancel, even to nothing.
        factor = (Span.around(q - 1).rounded(p) * t).rounded(p) + 1
        vanishes = (factor.low <= 0) & (factor.high >= 0) & miss.may_be(np.inf)
        first = (miss * factor).rounded(p, 2).including(np.nan, vanishes)
        second = Span.around((1 - t) * x)
    found = ((first + second.rounded(p, 2)).rounded(p) * w).rounded(p)
    return found.loosened(0, p.flush * (np.abs(w) + 1) * (1 + np.abs(miss.high) + np.abs(x)))


def _minus_log_sigmoid(p: Precision, x: Array, faults: frozenset[str]) -> Span:
    if faults == {"log1p"}:
        return (_log_of_one_plus(p, np.exp(-np.abs(x))) + np.maximum(-x, 0)).rounded(p)
    true, coarse = np.logaddexp(0, -x), 4 * p.u_acc
    found = _minus_log_near_zero(p, x, coarse, coarse) if "coarse" in faults else Span.around(true)
    # Below this, e⁻ˣ overflows or s underflows. A subnormal that is not 0 is within a factor of 2.
    least = max(p.tiny, 1 / p.storage.largest) * (1 + 8 * p.u)
    underflow = np.minimum(p.tiny * np.exp(true), np.log(2))
    error = 4 * p.u + p.error(0, functions=1) * -np.expm1(-true) + underflow
    found = found.including(np.inf, np.exp(-true) < least)
    return found.loosened(0, error).rounded(p, 0, functions=1)


def _minus_log_complement(p: Precision, x: Array) -> Span:
    # s is 1 once 1 + e⁻ˣ is. A sigmoid that errs in the accumulator can also pass 1.
    found = _minus_log_near_zero(p, -x, 2 * (p.u + p.u_acc), p.u * (1 + 8 * p.u) + 3 * p.u_acc)
    return found.including(np.nan, np.exp(-x) <= 4 * p.u_acc)


def _minus_log_near_zero(p: Precision, x: Array, error: float, lost: float) -> Span:
    """Of a sigmoid that is a difference of numbers near 1, and so is right only to `error`.

    Up to `lost` it may be 0, but it is never a positive number far below one rounding.
    """
    s = np.exp(-np.logaddexp(0, -x))
    found = Span.around(-np.log(s + error), -np.log(np.maximum(s - error, p.accumulator.u / 4)))
    found = found.loosened(p.error(0, functions=1), p.error(1, functions=1))
    return found.including(np.inf, s <= lost)


def _log_of_one_plus(p: Precision, z: Array) -> Span:
    """1 + z is rounded to the dtype, or within a kernel to the accumulator."""
    ends = Span.around(z).rounded(p, 0, functions=1).corners
    steps = (2 * p.storage.u, 2 * p.accumulator.u)
    sums = [np.log1p(np.rint(end / step) * step) for end in ends for step in steps]
    return Span.around(*sums).rounded(p, 0, functions=1)
