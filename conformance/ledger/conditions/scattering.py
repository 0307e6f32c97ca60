"""Predicates and models for scatter_reduce."""

from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model, formula_of, tracked
from conformance.ledger.observed import Observed
from reference.numerics import Precision
from reference.numerics.named import picked
from reference.numerics.tracked import Tracked


def source_is_larger(seen: Observed) -> bool:
    """src has another shape than index."""
    return seen.case.inputs["src"].shape != seen.case.inputs["index"].shape


def reads_the_source_flat(model: Model) -> Model:
    """Takes the first elements of src, as if it had the shape of index."""
    index, src = model.case.inputs["index"], model.case.inputs["src"]
    return replace(
        model, case=model.case.with_inputs(src=src.ravel()[: index.size].reshape(index.shape))
    )


def keeps_the_last_write(model: Model) -> Model:
    """Keeps the last element that is sent to each place."""

    def formula(case: Case, p: Precision) -> Tracked:
        x, src = tracked(case, p), tracked(case, p, "src")
        order = np.arange(src.value.size).reshape(src.shape)
        last = formula_of(
            case, p, input=np.full(x.shape, -1), src=order, reduce="amax"
        ).value.astype(np.int64)
        return picked(last < 0, x, Tracked.exact(p, np.append(src.value, 0)[last]))

    return model.computing(formula)
