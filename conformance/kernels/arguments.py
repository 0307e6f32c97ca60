"""What both assertions take from their caller."""

from typing import Any

from conformance.backends.user.calling import outputs_of
from conformance.core.outcome import Fault, Outcome
from reference.numerics import Format
from reference.numerics.precision import OPERAND_FORMATS


def outcome_of(result: Any) -> Outcome:
    try:
        return Outcome(tuple(outputs_of(result)))
    except Fault as fault:
        return Outcome(fault=fault.fault, message=str(fault))


def operand_format(precision: Any) -> Format | None:
    if precision is not None and str(precision).lower() not in OPERAND_FORMATS:
        raise ValueError(
            f"precision takes None or {' or '.join(map(repr, OPERAND_FORMATS))}, not {precision!r}"
        )
    return OPERAND_FORMATS.get(str(precision).lower())
