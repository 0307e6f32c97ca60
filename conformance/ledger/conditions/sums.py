"""Models for sums and means that are kept in a 16-bit dtype."""

from dataclasses import replace
from functools import partial

import numpy as np

from conformance.core.case import Case
from conformance.ledger.conditions.class_kernels import adds_decomposed_losses
from conformance.ledger.conditions.general import Float
from conformance.ledger.model import Model
from conformance.ledger.spans import Span
from conformance.ledger.summation import flat, in_any_order, in_dtype, in_turn
from reference.numerics import Answer, Bounded, Precision


def adds_terms_in_turn(model: Model) -> Model:
    """Adds a loss's terms one after another in the dtype, which a mean's divisor has too."""
    if model.case.op.name == "nll_loss":  # Its divisor is a sum as well.
        return adds_decomposed_losses(model)

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        terms, reduction = _terms(model, case, p), case.attrs["reduction"]
        if reduction == "none":
            return (terms.answer(),)
        by_row = reduction == "batchmean" and case.op.name == "kl_div_probs"
        rows = flat(terms, min(terms.low.ndim, 1) if by_row else 0)
        found = in_turn(case.dtype, rows)
        if reduction == "mean" and "weight" in case.inputs and case.op.name == "l1_loss":
            return (_quotient(p, found, in_turn(case.dtype, _weights(case, p))),)
        if reduction == "batchmean" and not by_row:
            return (_mean(case, p, found, len(np.atleast_1d(terms.low))),)
        return (
            found.answer() if reduction == "sum" else _mean(case, p, found, rows.low.shape[-1]),
        )

    return replace(model, derive=derive)


def adds_pixels_in_turn(model: Model) -> Model:
    """Adds a pool's pixels one after another in the dtype, which their number has too."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        image = p.real("input", case.inputs["input"])
        pixels = flat(Span.of(Bounded.exact(image, p.flush)), image.ndim - 2)
        found = in_turn(case.dtype, pixels).map(lambda sums: sums[..., None, None])
        return (_mean(case, p, found, pixels.low.shape[-1]),)

    return replace(model, derive=derive)


def rounds_sum_before_batchmean(model: Model) -> Model:
    """Rounds a loss's sum to the dtype, and then divides it by the batch size."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        terms = _terms(model, case, p)
        found = in_any_order(p, flat(terms)).rounded(p) / len(np.atleast_1d(terms.low))
        return (found.rounded(p).answer(),)

    return replace(model, derive=derive)


def rounds_sums_before_weighted_mean(model: Model, to: Float | None = None) -> Model:
    """Rounds a weighted mean's two sums to the dtype, or `to` another, and then divides."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        rows = (flat(_terms(model, case, p)), _weights(case, p))
        dtype, sums = to or case.dtype, [in_any_order(p, each) for each in rows]
        narrow = replace(Precision.of(dtype), work=p.work)
        found = _quotient(narrow, *(each.rounded(narrow) for each in sums))
        # The span of a sum that may be flushed reaches past 0, and hides the subnormal that it may stay.
        kept = _quotient(narrow, *(each.map(partial(in_dtype, dtype)) for each in sums))
        others = [*found.alternatives(), kept]
        return (replace(found, alternatives=lambda: others),)

    return replace(model, derive=derive)


def _weights(case: Case, p: Precision) -> Span:
    if "weight" not in case.inputs:
        raise ValueError("the case has no weight")
    return flat(Span.of(Bounded.exact(p.real("weight", case.inputs["weight"]), p.flush)))


def _quotient(p: Precision, total: Span, divisor: Span) -> Bounded:
    found = (total / divisor).rounded(p, 2)
    # A divisor that can underflow is then exactly 0, which the ends of its span do not show.
    vanishes = (divisor.low <= 0) & (divisor.high >= 0)
    if np.any(vanishes):
        found = found.including(np.nan, vanishes & (total.low <= 0) & (total.high >= 0))
        found = found.including(np.inf, vanishes).including(-np.inf, vanishes)
    return found.answer()


def _terms(model: Model, case: Case, p: Precision) -> Span:
    return Span.of(model.derive(replace(case, attrs={**case.attrs, "reduction": "none"}), p)[0])


def _mean(case: Case, p: Precision, total: Span, count: int) -> Bounded:
    # Three roundings: a count that is a product of sizes, its reciprocal, and the quotient.
    return (total / in_dtype(case.dtype, count)).rounded(p, 3).answer()
