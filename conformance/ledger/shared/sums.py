"""Sums and steps that are kept in a 16-bit dtype."""

import functools
from dataclasses import replace
from functools import partial

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import dtype_under
from conformance.ledger.general import Float
from conformance.ledger.model import Model, in_dtype, narrower, real, revision
from conformance.ledger.shared.spans import Span
from conformance.ledger.shared.summation import flat, in_any_order, running_sums
from reference.numerics import Array, Bounded, Precision, Tracked, domain


def steps_in_dtype(model: Model) -> Model:
    """Rounds each step inside a named op, such as a norm, to the dtype."""
    return replace(model, precision=replace(model.precision, inner=model.precision.storage))


def adds_in_turn(model: Model) -> Model:
    """Adds the terms of each sum and product in turn, in the dtype, which a mean's divisor has too."""
    adder = functools.partial(running_sums, model.case.dtype)
    return replace(model, precision=replace(model.precision, adder=adder))


def adds_products_in_turn(model: Model) -> Model:
    """Adds a product's terms in turn in the dtype, but those inside a softmax in float32."""

    def adder(terms: Tracked, divisor: Array | None) -> Tracked:
        return running_sums(dtype_under(terms.p).name, terms, divisor)

    return replace(model, precision=replace(model.precision, adder=adder))


@revision
def rounds_sums_before_weighted_mean(
    model: Model, case: Case, p: Precision, to: Float | None = None
) -> Bounded:
    """Rounds a weighted mean's two sums to the dtype, or `to` another, and then divides."""
    rows = (flat(loss_terms(case, p, model)), loss_weights(case, p))
    dtype, sums = to or case.dtype, [in_any_order(p, each) for each in rows]
    narrow = narrower(p, dtype)
    found = quotient_of(narrow, *(each.rounded(narrow) for each in sums))
    # The span of a sum that may be flushed reaches past 0, and hides the subnormal that it may stay.
    kept = quotient_of(narrow, *(each.map(partial(in_dtype, dtype)) for each in sums))
    return replace(found, alternatives=lambda: [*found.alternatives(), kept])


def loss_terms(case: Case, p: Precision, model: Model) -> Span:
    return Span.of(model.answer(case, p, reduction="none"))


def loss_weights(case: Case, p: Precision) -> Span:
    domain.require("weight" in case.inputs, "the case has no weight")
    return flat(Span.of(Bounded.exact(real(case, p, "weight"), p.flush)))


def quotient_of(p: Precision, total: Span, divisor: Span) -> Bounded:
    found = (total / divisor).rounded(p, 2)
    # A divisor that can underflow is then exactly 0, which the ends of its span do not show.
    vanishes = (divisor.low <= 0) & (divisor.high >= 0)
    if np.any(vanishes):
        found = found.including(np.nan, vanishes & (total.low <= 0) & (total.high >= 0))
        found = found.including(np.inf, vanishes).including(-np.inf, vanishes)
    return found.answer()
