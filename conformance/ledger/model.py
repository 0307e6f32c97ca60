"""A description of what a kernel computes, which an entry can bend to describe a fault."""

from collections.abc import Callable
from dataclasses import dataclass

from conformance.case import Case
from conformance.judge import Truth
from reference.answers import Answer
from reference.precision import Precision


@dataclass(frozen=True)
class Model:
    case: Case
    precision: Precision
    derive: Callable[[Case, Precision], tuple[Answer, ...]] = Case.answers

    def truth(self) -> Truth:
        return Truth(self.case, self.precision, self.derive(self.case, self.precision))
