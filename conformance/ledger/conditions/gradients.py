"""Predicates and models for the gradients of losses."""

from dataclasses import replace

import numpy as np

from conformance.core.dtypes import rounded
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed


def divisor_overflows(seen: Observed) -> bool:
    """The count that a mean or a batchmean divides by is infinite in the dtype."""
    case = seen.case
    given = np.atleast_1d(case.inputs[case.op.main_input])
    count = {"mean": given.size, "batchmean": len(given)}.get(case.op.reduction(case.attrs), 1)
    return bool(np.isinf(rounded(count, case.dtype)))


def divides_grad_output_in_float32(model: Model) -> Model:
    """Works out a mean's `grad_output/n` in float32, and everything else in the dtype under test."""
    inputs = model.case.inputs
    if "grad_output" not in inputs:
        return model
    count = max(inputs["input"].size, 1)
    share = inputs["grad_output"].astype(np.float32) / np.float32(count)
    bent = rounded(share.astype(np.float64) * count, model.case.dtype)
    return replace(model, case=model.case.with_inputs(grad_output=bent))
