"""Predicates and models for the activations."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

import reference
from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import Model, tracked
from conformance.ledger.observed import Observed
from reference.numerics import FORMATS, Array, Bounded, Precision
from reference.numerics.arithmetic import divide, multiply
from reference.numerics.named import or_not_finite, picked
from reference.numerics.tracked import Tracked

_FAR = 40  # Past it, a sigmoid or a softplus that lost its digits is exactly 0.


def gate_errs_by(model: Model, roundings: float, in_dtype: bool = False) -> Model:
    """The factor of x errs by up to this many `roundings` of 1, in the accumulator or `in_dtype`."""

    def by(case: Case, p: Precision, answer: Bounded) -> Array:
        size = np.fmin(np.abs(widened(case.inputs["input"])) + 1, _FAR)
        return roundings * (p.u if in_dtype else p.u_acc) * size

    return model.widened(by)


def adds_one_before_the_log(model: Model) -> Model:
    """Rounds `1 + e^(beta·x)` to the dtype in a softplus."""
    return model.widened(
        lambda case, p, answer: 2 * p.u / abs(case.attrs["beta"]) + 2 * p.u * answer.scale
    )


def exponential_overflows(seen: Observed, dtype: str = "") -> Array | bool:
    """`e^(beta·x)` overflows the dtype under test, or this one, and the backend's value is inf."""
    exponent = widened(seen.case.inputs["input"]) * seen.case.attrs.get("beta", 1)
    limit = math.log(FORMATS[dtype or seen.case.dtype].largest) * (1 - 2.0**-9)
    return seen.compared is not None and (exponent > limit) & np.isposinf(seen.compared)


def has_no_threshold(model: Model) -> Model:
    """Takes a softplus's formula past its threshold too, where `beta·x` can overflow."""

    def formula(case: Case, p: Precision) -> Tracked:
        scaled = multiply(tracked(case, p), case.attrs["beta"])
        soft = reference.softplus.formula(
            p, replace(scaled, likely=scaled.radius), threshold=math.inf
        )
        found = divide(replace(soft, likely=np.fmin(soft.likely, soft.radius)), case.attrs["beta"])
        return or_not_finite(
            picked(np.isfinite(scaled.likely), found, tracked(case, p)), np.isinf(scaled.likely)
        )

    return model.computing(formula)


def lower_limit_wins(model: Model) -> Model:
    """Clamps to the maximum first, and then to the minimum."""
    return model.with_attributes(max=max(model.case.attrs["min"], model.case.attrs["max"]))


def actual_is_a_limit(seen: Observed) -> ArrayLike:
    """The backend's value is one of a clamp's limits. An absent one is an infinity, or the largest number."""
    ends = [np.inf, *(FORMATS[name].largest for name in (seen.case.dtype, "float32"))]
    limits = [limit for limit in map(seen.case.attrs.get, ("min", "max")) if limit is not None]
    limits += [
        end * sign
        for name, sign in (("min", -1), ("max", 1))
        if seen.case.attrs[name] is None
        for end in ends
    ]
    return seen.compared is not None and np.isclose(
        seen.compared[..., None], limits, FORMATS[seen.case.dtype].u + 1e-7, 0
    ).any(-1)
