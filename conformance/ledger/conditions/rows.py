"""Predicates and models for reductions and softmaxes."""

import math
from dataclasses import replace

import numpy as np

import reference
from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import Model, formula_of
from conformance.ledger.observed import Observed
from conformance.ledger.spans import Span
from reference.numerics import FORMATS, Array, Bounded, Precision, domain
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.tracked import Tracked

_LEAST_SUM = 1e-20


def correction_is_fractional(seen: Observed) -> bool:
    """A variance's correction is no whole number."""
    return bool(seen.case.attrs["correction"] % 1)


def truncates_the_correction(model: Model) -> Model:
    """Cuts a variance's correction to a whole number."""
    return model.with_attributes(correction=int(model.case.attrs["correction"]))


def reduces_one_element(seen: Observed) -> bool:
    """Each row of a variance has one element."""
    return _count(seen.case) == 1


def too_few_for_the_correction(seen: Observed) -> bool:
    """A variance has fewer elements than its correction."""
    return _count(seen.case) < seen.case.attrs["correction"]


def divides_by_a_negative_count(model: Model) -> Model:
    """Divides a variance by `n − correction` even where that is negative."""

    def formula(case: Case, p: Precision) -> Tracked:
        count = _count(case)
        if count >= case.attrs["correction"]:  # Another fault has changed the correction.
            return formula_of(case, p)
        plain = (
            formula_of(case, p, correction=0)
            if count
            else Tracked.exact(p, 0 * formula_of(case, p).size)
        )
        return divide(multiply(plain, count), count - case.attrs["correction"])

    return model.computing(formula)


def scales_the_biased_variance(model: Model) -> Model:
    """Takes the biased variance in the dtype, multiplies it by n, and then divides by `n − correction`."""

    def formula(case: Case, p: Precision) -> Tracked:
        count = _count(case)
        if count == case.attrs["correction"]:  # Dividing by 0 gives inf or NaN in any order.
            return formula_of(case, p)
        return divide(
            multiply(formula_of(case, p, correction=0), count), count - case.attrs["correction"]
        )

    return model.computing(formula)


def loses_kept_axes(model: Model) -> Model:
    """Gives the one element of a reduction over all axes in another shape than keepdim asks for."""
    shape = (1,) * model.case.inputs["input"].ndim
    return replace(model, read=lambda output: output.reshape(shape) if output.size == 1 else output)


def row_holds_an_infinity(seen: Observed) -> Array:
    """An element of the reduced row is infinite."""
    attrs = {name: seen.case.attrs[name] for name in ("dim", "keepdim")}
    return reference.sum(np.isinf(widened(seen.case.inputs["input"])), **attrs) > 0


def row_is_at_most_the_lowest(seen: Observed) -> Array:
    """No element of the reduced row is above the dtype's lowest number."""
    case = seen.case
    above = ~(widened(case.inputs["input"]) <= -FORMATS[case.dtype].largest)
    return reference.sum(above, dim=case.attrs["dim"], keepdim=case.attrs["keepdim"]) == 0


def does_not_shift(model: Model) -> Model:
    """Takes a logsumexp's exponentials as they are, in float64, or for a narrower dtype in float32."""

    def formula(case: Case, p: Precision) -> Bounded:
        first, *others = (
            _unshifted(case, p, name)
            for name in dict.fromkeys(["float64", "float32"][: 2 - (case.dtype == "float64")])
        )
        return replace(
            first,
            alternatives=lambda: [
                *first.alternatives(),
                *(a for each in others for a in (each, *each.alternatives())),
            ],
        )

    return model.computing(formula)


def _unshifted(case: Case, p: Precision, dtype: str) -> Bounded:
    steps = replace(Precision.of(dtype), work=np.longdouble)
    x = steps.real("input", case.inputs["input"])
    terms = (
        Span.around(steps.exp(x))
        .loosened(2 * steps.u * np.fmin(np.abs(x), 1500))
        .rounded(steps, 0, 1)
    )
    axes = domain.axes("dim", case.attrs["dim"], x.ndim)
    total = Span.around(
        *(
            np.maximum(corner, 0).sum(axes, keepdims=case.attrs["keepdim"])
            for corner in terms.corners
        )
    )
    found = total.rounded(steps, _count(case)).map(lambda sums: np.log(np.maximum(sums, 0)))
    # Where the sum may be 0, its logarithm may be any number up to the highest.
    low = np.where(
        found.may_be(-np.inf) & np.isfinite(found.low), np.log(steps.tiny) - 40, found.low
    )
    return replace(found, low=low).rounded(p, 1, 1).answer()


def hides_a_nan_sum(model: Model) -> Model:
    """Takes 1e-20 for a log_softmax's sum where that is NaN. The shift is any logit of the row."""

    def formula(case: Case, p: Precision) -> Bounded:
        x, axis = p.real("input", case.inputs["input"]), case.attrs["dim"]
        numbers = np.where(np.isfinite(x), x, np.nan)
        ends = [
            end.reduce(v, axis, keepdims=True) for v in (x, numbers) for end in (np.fmin, np.fmax)
        ]
        return (
            (Span.around(x) - Span.around(*ends) - np.log(_LEAST_SUM))
            .loosened(0, 1e-6)
            .rounded(p, 2)
            .answer()
        )

    return model.computing(formula)


def _count(case: Case) -> int:
    shape = case.inputs["input"].shape
    return math.prod(shape[axis] for axis in domain.axes("dim", case.attrs["dim"], len(shape)))
