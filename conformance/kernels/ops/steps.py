"""A formula's answers if one kind of step errs more than it should, for the ledger's models."""

from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.frontends.aten.rules import RULES
from conformance.kernels.formula import Formula
from reference.numerics import Answer, Precision, Tracked

# A backend may spell these out, and so meet the faulty step inside them. PyTorch's steps stand for that.
_SPELLED_OUT = dict.fromkeys(("gelu", "silu", "mish", "softplus", "elu", "celu"), lambda call: ())


def with_coarse_step(
    case: Case, precision: Precision, step: str, roundings: int, below: float
) -> tuple[Answer, ...]:
    """Raises `ValueError` unless that step gives a result `below` this size."""
    formula, met = case.op.definition, False
    assert isinstance(formula, Formula)
    if (rule := RULES.get(step)) is None:
        raise ValueError(f"no rule is named {step}")

    def coarse(call: Any) -> Any:
        nonlocal met
        if not isinstance(found := rule(call), Tracked):
            return found
        small = np.abs(found.value) < below
        met |= bool(small.any())
        return found.within(small * roundings * found.p.u_acc)

    answers = formula.evaluated(
        precision, case.inputs, RULES | _SPELLED_OUT | {step: coarse}
    ).answers
    if not met:
        raise ValueError(f"no {step} gives a result below {below}")
    return answers
