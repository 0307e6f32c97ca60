"""Models for the KL divergence."""

from dataclasses import replace

import numpy as np

from conformance.ledger.model import Model


def drops_nan_targets(model: Model) -> Model:
    """Leaves out each term whose target is NaN, whatever its input is."""
    inputs = model.case.inputs
    dropped = np.isnan(inputs["target"])
    zeroed = {k: np.where(dropped, np.zeros_like(v), v) for k, v in inputs.items()}
    return replace(model, case=model.case.with_inputs(**zeroed))
