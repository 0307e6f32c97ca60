"""Models for losses that are exported as the logarithm of a sigmoid."""

from dataclasses import replace
from typing import Literal

import numpy as np

from conformance.core.case import Case
from conformance.ledger.model import Model
from reference.bounds import Answer, Bounded, Precision
from reference.bounds.reductions import reduced
from reference.families.logistic import bce_operands

Loses = Literal["log near 1", "underflow", "complement", "small sigmoids"]


def log_of_sigmoid(model: Model, loses: list[Loses]) -> Model:
    """BCE from a rounded sigmoid s, whose logarithm `loses` its accuracy: where s is near 1, where
    s underflows, in `1 − s`, or because s itself is only right to an absolute 4u.
    """

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        (terms,) = model.derive(replace(case, attrs={**case.attrs, "reduction": "none"}), p)
        assert isinstance(terms, Bounded)
        given = case.inputs
        x, _, w, q = bce_operands(
            p, given["input"], given["target"], given.get("weight"), given.get("pos_weight")
        )
        small = 1 + np.exp(-x)  # 1/s
        shares = {
            "log near 1": np.full(x.shape, 4 * p.u),
            "underflow": max(p.storage.smallest_normal, 1 / p.storage.largest) * small,
            "complement": 4 * p.u * (1 + np.exp(x)),
            "small sigmoids": 4 * p.u * small,
        }
        share = np.sum([shares[name] for name in loses], axis=0)
        lost = share >= 1
        error = np.where(lost, np.inf, -np.log1p(-share) * np.abs(w) * (1 + np.abs(q)))
        overflows = terms.overflows | lost | p.overflows(terms.scale + np.where(lost, 0, error))
        terms = replace(terms, bound=terms.bound + error, overflows=overflows)
        return (reduced(p, terms, case.attrs["reduction"]),)

    return replace(model, derive=derive)
