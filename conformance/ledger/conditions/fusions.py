"""Models for the patterns that a runtime fuses into one kernel."""

import numpy as np

import reference
from conformance.core.case import Case
from conformance.ledger.conditions.norms import one_pass_moments
from conformance.ledger.model import Model, formula_of, tracked
from reference.numerics import Precision
from reference.numerics.arithmetic import cast
from reference.numerics.named import unknown, wide
from reference.numerics.tracked import Tracked
from reference.patterns.attention_pattern import attended
from reference.patterns.constants import table
from reference.patterns.skip_layer_norm_pattern import WIDTH, summed
from reference.shared import norms
from reference.shared.pooling import sliding


def fused_as_a_match(model: Model) -> Model:
    """Computes the pattern itself, whatever its miss."""
    return model.with_attributes(miss="none")


def fuses_a_one_pass_norm(model: Model, eps: float = 1e-3) -> Model:
    """Takes a pattern's norm as one kernel, with this `eps` and with the variance `E[x²] − E[x]²`."""

    def formula(case: Case, p: Precision) -> Tracked | tuple[Tracked, Tracked]:
        x, miss = tracked(case, p), case.attrs["miss"]
        weight, bias = (Tracked.exact(wide(p), table(WIDTH, start=at)) for at in (0, 9))
        if "skip" in case.inputs:
            x = summed(p, x, tracked(case, p, "skip"), miss)
        if not case.attrs.get("centred", True):
            return reference.rms_norm.formula(p, x, table(WIDTH), normalized_shape=WIDTH, eps=eps)
        parts = cast(x, wide(p))[..., None, :]
        found = norms.normalised(p, parts, one_pass_moments(parts), eps, weight, bias)[..., 0, :]
        if "mask" in case.inputs:
            return attended(p, found, case.inputs["mask"], miss)
        return (found, x) if miss == "used twice" else found

    return model.computing(formula)


def pools_without_the_zeros(model: Model) -> Model:
    """Takes the Pad before a pattern's max pool for the pool's own padding, which is −inf."""

    def formula(case: Case, p: Precision) -> Tracked:
        _, plain = formula_of(case, p, miss="used twice")
        found = sliding(plain, 2, None, 1, 1, False).maxima(plain)
        return unknown(found, np.isnan(found.value))

    return model.computing(formula)
