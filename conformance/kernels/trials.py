"""Runs a user's kernel on one input, and judges it against their formula."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from conformance.backends.user.calling import located
from conformance.core.case import Case
from conformance.core.layouts import laid_out
from conformance.core.outcome import Fault, Outcome
from conformance.frontends.aten.tensors import NoRule, Tensor, Undecided, differ
from conformance.kernels import probing
from conformance.kernels.domain import are_defined
from conformance.kernels.expectation import Expected, precision_for
from conformance.kernels.formula import Formula
from conformance.kernels.options import Options
from conformance.kernels.reply import too_wide
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reference.numerics import Array, Precision

# An input is `outside` if the formula itself overflows, is undefined or raises on it.
Status = Literal["judged", "wrong", "weak", "declined", "outside"]
_WORK_OF_A_TRIAL = 10_000
_LONG_DOUBLE_SLOWDOWN = 4


@dataclass(frozen=True)
class Trial:
    """`why` gives the reason if it is neither judged nor wrong."""

    case: Case
    status: Status
    why: str = ""
    judged: JudgedCase | None = None


@dataclass
class Trials:
    """`written` names the examples that the formula writes to. `work` counts what the trials so far
    cost us, in elements: a clock would make the search depend on the machine.
    """

    kernel: Callable[..., Any]
    formula: Formula
    example: Case
    precision: Precision
    written: tuple[str, ...]
    options: Options
    work: int = field(default=0, init=False)

    @classmethod
    def of(
        cls, kernel: Callable[..., Any], formula: Formula, example: Case, options: Options
    ) -> Self:
        effects = probing.on_examples(formula)
        precision = precision_for(example, (effects.result, effects.written), options.declared)
        return cls(kernel, formula, example, precision, tuple(effects.written), options)

    @property
    def name(self) -> str:
        return getattr(self.kernel, "__name__", "the kernel").replace("<lambda>", "the kernel")

    def run(self, case: Case, even_undefined: bool = False) -> Trial:
        """Raises `NoRule` for a step that cannot be judged on any input."""
        self.work += _WORK_OF_A_TRIAL + case.size
        try:
            expected = Expected.of(self.formula, self._in_memory(case), self.precision)
        except NoRule:
            raise
        except ValueError as error:
            if case is self.example and not isinstance(error, Undecided):
                raise
            return Trial(case, "outside", str(error))
        slowdown = _LONG_DOUBLE_SLOWDOWN if self.precision.work is np.longdouble else 1
        self.work += slowdown * expected.evaluation.work
        if not (even_undefined or are_defined(expected.truth.answers, case.inputs.values())):
            return Trial(case, "outside", "the formula overflows or is undefined")
        if case.layouts and set(self.written) - set(expected.evaluation.written):
            return Trial(case, "outside", "in this layout, the formula writes to a copy")
        return self._judged(case, expected)

    def tensors(self, case: Case) -> dict[str, Tensor]:
        return self.formula.tensors_like(self._in_memory(case).inputs)

    def is_empty(self, case: Case) -> bool:
        """An argument that is empty in the examples, as an absent bias may be, does not make it so."""
        pairs = zip(case.inputs.values(), self.example.inputs.values(), strict=True)
        return not case.size or any(first.size and not array.size for array, first in pairs)

    def _judged(self, case: Case, expected: Expected) -> Trial:
        outcome, arrays = self._outcome(expected), expected.truth.case.inputs
        if outcome.fault == "exception" and not probing.runs(self.formula, arrays):
            return Trial(case, "outside", "the formula raises too")
        # To refuse an empty input aloud is no numeric fault.
        if outcome.fault == "declined" or (outcome.fault == "exception" and self.is_empty(case)):
            return Trial(case, "declined", outcome.message)
        judged = JudgedCase.of(expected.truth, outcome, Ledger())
        if judged.parts:
            return Trial(case, "wrong", judged=judged)
        why = too_wide(expected.truth)
        return Trial(case, "weak" if why else "judged", why, judged)

    def _outcome(self, expected: Expected) -> Outcome:
        arrays, written = expected.truth.case.inputs, expected.evaluation.written
        tensors = self.formula.tensors_like(arrays)
        try:
            result = self.formula.apply(self.kernel, tensors)
        except Fault as found:
            return Outcome(fault=found.fault, message=str(found))
        except Exception as error:
            fault = "declined" if isinstance(error, NotImplementedError) else "exception"
            return Outcome(fault=fault, message=located(error))
        free = (*written, *self.options.scratch)
        changed = [k for k in arrays if k not in free and differ(arrays[k], tensors[k])]
        outcome = expected.outcome(result, [tensors[name] for name in written])
        return replace(outcome, changed=tuple(changed))

    def _in_memory(self, case: Case) -> Case:
        """The examples stay as they were given."""
        if case is self.example:
            return case
        return case.with_inputs(**{name: self._laid(case, name) for name in case.inputs})

    def _laid(self, case: Case, name: str) -> Array:
        """In the case's layout, or else with its axes in memory as its example has them."""
        array, first = case.inputs[name], self.formula.tensors[name]
        if name in case.layouts or first.is_contiguous():
            return laid_out(array.copy(), case.layouts.get(name))
        order = np.argsort([-step or -np.inf for step in first.stride()], kind="stable")
        return array.transpose(order).copy().transpose(np.argsort(order))
