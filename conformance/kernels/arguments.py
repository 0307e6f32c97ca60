"""What both assertions take from their caller."""

from typing import Any

from conformance.backends.user.calling import outputs_of
from conformance.core.dtypes import declarations
from conformance.core.errors import UsageError
from conformance.core.outcome import Fault, Outcome


def outcome_of(result: Any) -> Outcome:
    try:
        return Outcome(tuple(outputs_of(result)))
    except Fault as fault:
        return Outcome(fault=fault.fault, message=str(fault))


def declared_by(precision: Any) -> str:
    try:
        return "" if precision is None else declarations(str(precision))
    except UsageError as error:
        raise ValueError(str(error)) from None
