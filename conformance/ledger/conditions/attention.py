"""Predicates and models for attention."""

import numpy as np
from numpy.typing import ArrayLike

from conformance.core.case import Case
from conformance.ledger.model import Model, formula_of, tracked
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Precision
from reference.numerics.named import picked
from reference.numerics.tracked import Tracked


def sees_no_key(seen: Observed) -> ArrayLike:
    """The query's row of the mask hides every key."""
    mask = seen.input("attn_mask")
    return mask is not None and (~mask if mask.dtype == bool else np.isneginf(mask)).all(
        -1, keepdims=True
    )


def masks_with_the_lowest_number(model: Model) -> Model:
    """Adds the lowest number to each score of a query that sees no key, so the weights are even."""

    def formula(case: Case, p: Precision) -> Tracked:
        lowest = np.full(case.inputs["attn_mask"].shape, -FORMATS[case.dtype].largest)
        query, value = tracked(case, p, "query"), tracked(case, p, "value")
        # Beside the lowest number, any ordinary score is rounded away.
        plain = formula_of(
            case,
            p,
            query=np.zeros(query.shape),
            key=np.zeros(case.inputs["key"].shape),
            attn_mask=None,
        )
        scores = query.size @ tracked(case, p, "key").size.mT.max(-3, keepdims=True, initial=0)
        ordinary = scores.max(-1, keepdims=True, initial=0) < p.u * -lowest.max(initial=-1) / 4
        return picked(ordinary, plain, formula_of(case, p, attn_mask=lowest)).within(
            p.u * value.size.max(initial=0)
        )

    return model.computing(formula)
