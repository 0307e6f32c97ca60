"""Predicates and models for the elementwise functions."""

from dataclasses import replace

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import widened
from conformance.ledger.model import Model
from conformance.ledger.observed import Observed
from reference.numerics import Answer, Array, Bounded, Precision


def actual_is_a_difference(seen: Observed) -> Array | bool:
    """The backend's value is a multiple of u/2, as a difference of numbers from 1/4 upwards is."""
    step = Precision.of(seen.case.dtype).accumulator.u / 2
    return seen.actual is not None and np.fmod(widened(seen.actual), step) == 0


def accurate_beside_one(model: Model, roundings: int) -> Model:
    """Errs by up to this many `roundings` of 1 in the accumulator, however small the result is."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        (answer,) = model.derive(case, p)
        assert isinstance(answer, Bounded)
        return (replace(answer, bound=answer.bound + roundings * p.u_acc),)

    return replace(model, derive=derive)
