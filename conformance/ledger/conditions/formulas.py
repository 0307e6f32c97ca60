"""Models for a fault of one step in a user's formula."""

from dataclasses import replace

from conformance.core.case import Case
from conformance.ledger.model import Model
from reference.numerics import Answer, Precision


def coarse_step(model: Model, step: str, roundings: int, below: float) -> Model:
    """In a formula, each result of the ATen op `step` whose size is `below` this errs by up to this
    many `roundings` of 1 in the accumulator. It explains nothing where there is no such result.
    """

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        if not case.op.origin:
            raise ValueError(f"{case.op.name} is not a formula")
        return case.op.origin.with_coarse_step(case, p, step, roundings, below)

    return replace(model, derive=derive)
