"""A description of what a kernel computes, which an entry can bend to describe a fault."""

from collections.abc import Callable
from dataclasses import dataclass

from conformance.core.case import Case
from conformance.judging.judge import Truth
from reference.bounds import Answer, Array, Precision


@dataclass(frozen=True)
class Model:
    """`faults` names what earlier models bent, for one that works the whole result out afresh.

    `read` brings an output of the wrong shape to the shape of the answer to `case`.
    """

    case: Case
    precision: Precision
    derive: Callable[[Case, Precision], tuple[Answer, ...]] = Case.answers
    faults: frozenset[str] = frozenset()
    read: Callable[[Array], Array] | None = None

    def truth(self) -> Truth:
        return Truth(self.case, self.precision, self.derive(self.case, self.precision))
