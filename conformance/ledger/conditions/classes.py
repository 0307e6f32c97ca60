"""Models for the losses over classes."""

from dataclasses import replace

from conformance.case import Case
from conformance.ledger.model import Model
from reference.answers import Answer, Bounded
from reference.precision import FORMATS, Precision


def smooths_in_float32(model: Model) -> Model:
    """Works out `ε/C` and `1 − ε` in float32, and everything else in the dtype under test."""

    def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
        (found,) = model.derive(case, p)
        assert isinstance(found, Bounded)
        share = case.attrs["label_smoothing"]
        roundings = 3 + (share / (1 - share) if share < 1 else 0)
        return (replace(found, bound=found.bound + roundings * FORMATS["float32"].u * found.scale),)

    return replace(model, derive=derive)
