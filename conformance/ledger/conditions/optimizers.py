"""Predicates and models for optimiser steps."""

from dataclasses import replace

from conformance.ledger.model import Model
from conformance.ledger.observed import Observed


def bias_corrections_near_one(seen: Observed, within: float) -> bool:
    """Both of `1 − beta^step` are `within` this of 1."""
    attrs = seen.case.attrs
    return max(attrs["beta1"], attrs["beta2"]) ** attrs["step"] <= within


def keeps_float32_digits(model: Model) -> Model:
    """Keeps the range of the dtype, but only as many digits as float32 has."""
    coarse = replace(model.precision.storage, digits=24)
    return replace(model, precision=replace(model.precision, storage=coarse, accumulator=coarse))
