"""Runs a user's kernel on one input, and judges it against their formula."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conformance.assertions.calls import outcome_of
from conformance.assertions.formulas import precision_for
from conformance.backends.user.calling import located
from conformance.core.case import Case
from conformance.core.layouts import laid_out
from conformance.core.outcome import Outcome
from conformance.formulas.domain import are_defined
from conformance.formulas.formula import Formula
from conformance.formulas.tensors import NoRule, Tensor, array_of, sharing
from conformance.judging.judge import Truth
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reference.bounds import Array, Precision


@dataclass
class Trials:
    """`in_place` names the inputs that the formula itself writes to."""

    kernel: Callable[..., Any]
    formula: Formula
    precision: Precision
    in_place: frozenset[str]
    kernel_seconds: float = field(default=0.0, init=False)

    @staticmethod
    def of(kernel: Callable[..., Any], formula: Formula, example: Case, operands: Any) -> "Trials":
        tensors = formula.tensors_like(example.inputs)
        try:
            outcome = outcome_of(formula.apply(formula.function, tensors))
        except Exception as error:
            raise ValueError(f"the formula fails on the examples: {located(error)}") from error
        changed = frozenset(_changed(example.inputs, tensors))
        return Trials(kernel, formula, precision_for(example, outcome, operands), changed)

    def truth(self, case: Case) -> Truth | None:
        """None where the formula, honestly evaluated, may overflow or is undefined."""
        try:
            truth = Truth.of(case, self.precision)
        except NoRule:
            raise
        except ValueError:
            return None
        return truth if are_defined(truth.answers, case.inputs.values()) else None

    def judged(self, truth: Truth) -> JudgedCase:
        case, tensors, started = truth.case, self.tensors(truth.case), time.monotonic()
        try:
            outcome = outcome_of(self.formula.apply(self.kernel, tensors))
        except Exception as error:
            # To refuse an empty input aloud is no numeric fault.
            declines = isinstance(error, NotImplementedError) or not all(
                a.size for a in case.inputs.values()
            )
            outcome = Outcome(fault="declined" if declines else "exception", message=located(error))
        self.kernel_seconds += time.monotonic() - started
        changed = tuple(
            name for name in _changed(case.inputs, tensors) if name not in self.in_place
        )
        return JudgedCase.of(truth, replace(outcome, changed=changed), Ledger())

    def tensors(self, case: Case) -> dict[str, Tensor]:
        """In the case's layouts, or else with their axes in memory as the examples have them."""
        found = {}
        for name, first in self.formula.tensors.items():
            array = case.inputs[name]
            if name in case.layouts and name not in self.in_place:
                array = laid_out(array.copy(), case.layouts[name])
            elif not first.is_contiguous():
                order = np.argsort([-step for step in first.stride()], kind="stable")
                array = array.transpose(order).copy().transpose(np.argsort(order))
            else:
                array = array.copy()
            found[name] = sharing(array).to(first.device)
        return found


def _changed(before: Mapping[str, Array], after: Mapping[str, Tensor]) -> list[str]:
    return [
        name for name, array in before.items() if array.tobytes() != array_of(after[name]).tobytes()
    ]
