"""A description of what a kernel computes, which an entry can bend to describe a fault."""

from collections.abc import Callable
from dataclasses import dataclass

from conformance.core.case import Case
from conformance.judging.judge import Truth
from reference.bounds import Answer, Precision


@dataclass(frozen=True)
class Model:
    case: Case
    precision: Precision
    derive: Callable[[Case, Precision], tuple[Answer, ...]] = Case.answers

    def truth(self) -> Truth:
        return Truth(self.case, self.precision, self.derive(self.case, self.precision))
