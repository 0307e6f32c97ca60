"""Models for the gradients of losses."""

from dataclasses import replace

import numpy as np

from conformance.core.dtypes import rounded
from conformance.ledger.model import Model


def divides_grad_output_in_float32(model: Model) -> Model:
    """Works out a mean's `grad_output/n` in float32, and everything else in the dtype under test."""
    inputs = model.case.inputs
    if "grad_output" not in inputs:
        return model
    count = max(inputs["input"].size, 1)
    share = inputs["grad_output"].astype(np.float32) / np.float32(count)
    bent = rounded(share.astype(np.float64) * count, model.case.dtype)
    return replace(model, case=model.case.with_inputs(grad_output=bent))
