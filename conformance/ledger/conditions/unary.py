"""Models for the elementwise functions."""

from dataclasses import replace

from conformance.core.case import Case
from conformance.ledger.model import Model
from reference.bounds import Answer, Bounded, Precision


def accurate_beside_one(model: Model, roundings: int) -> Model:
    """Errs by up to this many `roundings` of 1 in the accumulator, however small the result is."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        (answer,) = model.derive(case, p)
        assert isinstance(answer, Bounded)
        return (replace(answer, bound=answer.bound + roundings * p.u_acc),)

    return replace(model, derive=derive)
