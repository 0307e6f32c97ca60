"""A description of what a kernel computes, which an entry can bend to describe a fault."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from conformance.core.case import Case
from conformance.judging.judge import Truth
from reference.numerics import Answer, Array, Bounded, Precision
from reference.numerics.definition import answer_of, each_of
from reference.numerics.named import read
from reference.numerics.tracked import Tracked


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

    def computing(self, formula: Callable[[Case, Precision], Any]) -> "Model":
        """By another formula, which gives an output or a tuple of them, as a reference does."""
        return replace(
            self, derive=lambda case, p: tuple(map(answer_of, each_of(formula(case, p))))
        )

    def widened(self, by: Callable[[Case, Precision, Bounded], Array | float]) -> "Model":
        """With so much more error in each real output."""

        def derive(case: Case, p: Precision) -> tuple[Answer, ...]:
            return tuple(
                replace(each, bound=each.bound + by(case, p, each))
                if isinstance(each, Bounded)
                else each
                for each in self.derive(case, p)
            )

        return replace(self, derive=derive)

    def with_attributes(self, **attrs: Any) -> "Model":
        return replace(self, case=replace(self.case, attrs={**self.case.attrs, **attrs}))

    def truth(self) -> Truth:
        return Truth(self.case, self.precision, self.derive(self.case, self.precision))


def tracked(case: Case, p: Precision, name: str = "input") -> Tracked:
    return read(p, name, case.inputs[name])


def formula_of(case: Case, p: Precision, **changes: Any) -> Any:
    """The case's own reference, with some inputs or attributes changed."""
    return case.op.definition.formula(p, **{**case.inputs, **case.attrs, **changes})
