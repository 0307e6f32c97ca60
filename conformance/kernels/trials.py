"""Runs a user's kernel on one input, and judges it against their formula."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from conformance.backends.torch.switches import without_default_shortcuts
from conformance.backends.user.bands import POISONS
from conformance.core.case import Case
from conformance.core.layouts import laid_out
from conformance.core.outcome import Outcome
from conformance.frontends.aten.tensors import NoRule, Tensor, Undecided, tensor_laid_as
from conformance.kernels import nonfinite, probing
from conformance.kernels.domain import are_defined
from conformance.kernels.expectation import Expected, precision_for
from conformance.kernels.formula import Formula
from conformance.kernels.options import Options
from conformance.kernels.repeats import Repeats
from conformance.kernels.reply import too_wide
from conformance.kernels.watching import Arguments, Poisoning, Watcher, have_same_bits
from conformance.ledger.matching import Ledger
from conformance.search.judged import JudgedCase
from reference.numerics import Array, Precision

# An input is `outside` if the formula itself overflows, is undefined or raises on it.
Status = Literal["judged", "wrong", "weak", "declined", "outside"]
# Which call it was: the first on its tensors, a second with the same contents, or with new ones
# that fresh tensors get right, or the first on such contents.
Call = Literal["first", "repeated", "stale", "other contents"]
_WORK_OF_A_TRIAL = 10_000
_LONG_DOUBLE_SLOWDOWN = 4


class Outside(ValueError):
    """The formula says nothing of this input."""


@dataclass(frozen=True)
class Trial:
    """`why` gives the reason if it is neither judged nor wrong."""

    case: Case
    status: Status
    why: str = ""
    judged: JudgedCase | None = None
    call: Call = "first"


@dataclass
class Trials:
    """`written` names the examples that the formula writes to. `work` counts what the trials so far
    cost us, in elements: a clock would make the search depend on the machine. The kernel
    `is_deterministic` until two calls on one input give other bits. With `repeats` None, it is called
    once on each.
    """

    kernel: Callable[..., Any]
    formula: Formula
    example: Case
    precision: Precision
    written: tuple[str, ...]
    options: Options
    work: int = field(default=0, init=False)
    is_deterministic: bool = field(default=True, init=False)
    repeats: Repeats | None = field(default_factory=Repeats, init=False)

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

    @cached_property
    def watcher(self) -> Watcher:
        return Watcher(self.kernel, self.formula, self.options.scratch)

    @contextlib.contextmanager
    def session(self) -> Iterator[None]:
        """Around all of its trials."""
        with self.watcher.last_input.kept(), without_default_shortcuts(self.options.declared):
            yield

    def run(self, case: Case, even_undefined: bool = False) -> Trial:
        """Raises `NoRule` for a step that cannot be judged on any input."""
        try:
            expected = self.expected(case, even_undefined)
        except Outside as error:
            return Trial(case, "outside", str(error))
        arguments = self.watcher.arguments(expected)
        trial = self._judged(case, expected, self.watcher.outcome(expected, arguments, Poisoning()))
        if trial.status not in ("judged", "weak") or not self.repeats:
            return trial
        work = self.work  # Which inputs come next must not depend on how a kernel varies.
        wrong = self._repeated(trial, expected, arguments, self.repeats)
        self.work = work
        return wrong or trial

    def expected(self, case: Case, even_undefined: bool = False) -> Expected:
        """Raises `Outside`."""
        self.work += _WORK_OF_A_TRIAL + case.size
        generated = {} if case is self.example else self.generated(case)
        if self.options.finite and not even_undefined and self._adds_special_values(generated):
            raise Outside("the kernel takes finite values only")
        try:
            expected = Expected.of(self.formula, self._in_memory(case), self.precision)
            slowdown = _LONG_DOUBLE_SLOWDOWN if self.precision.work is np.longdouble else 1
            self.work += slowdown * expected.evaluation.work
            if nonfinite.holds(generated, np.nan, np.inf):
                expected, even_undefined = nonfinite.relaxed(self.formula, expected), True
        except NoRule:
            raise
        except ValueError as error:
            if case is self.example and not isinstance(error, Undecided):
                raise
            raise Outside(str(error)) from None
        if not (even_undefined or are_defined(expected.truth.answers, case.inputs.values())):
            raise Outside("the formula overflows or is undefined")
        if case.layouts and set(self.written) - set(expected.evaluation.written):
            raise Outside("in this layout, the formula writes to a copy")
        return expected

    def generated(self, case: Case) -> dict[str, Array]:
        """The inputs whose values are ours to choose."""
        others = (*self.options.draws.names, *self.options.scratch)
        return {name: array for name, array in case.inputs.items() if name not in others}

    def tensors(self, case: Case) -> dict[str, Tensor]:
        """On the CPU, if their device is lost."""
        arrays = self._in_memory(case).inputs
        if self.watcher.is_lost:
            return {name: tensor_laid_as(array) for name, array in arrays.items()}
        return self.formula.tensors_like(arrays)

    def is_empty(self, case: Case) -> bool:
        """An argument that is empty in the examples, as an absent bias may be, does not make it so."""
        pairs = zip(case.inputs.values(), self.example.inputs.values(), strict=True)
        return not case.size or any(first.size and not array.size for array, first in pairs)

    def _adds_special_values(self, inputs: dict[str, Array]) -> bool:
        """An example with a mask says that the kernel takes one there."""
        return nonfinite.holds(inputs, np.nan, np.inf) or any(
            nonfinite.holds({name: array}, -np.inf)
            and not nonfinite.holds({name: self.example.inputs[name]}, -np.inf)
            for name, array in inputs.items()
        )

    def _judged(self, case: Case, expected: Expected, outcome: Outcome) -> Trial:
        raised = outcome.fault == "exception" and not self.watcher.is_lost
        if raised and not probing.runs(self.formula, expected.truth.case.inputs):
            return Trial(case, "outside", "the formula raises too")
        # To refuse an empty input aloud is no numeric fault.
        if outcome.fault == "declined" or (raised and self.is_empty(case)):
            return Trial(case, "declined", outcome.message)
        judged = JudgedCase.of(expected.truth, outcome, Ledger())
        if judged.parts:
            return Trial(case, "wrong", judged=judged)
        why = too_wide(expected.truth)
        return Trial(case, "weak" if why else "judged", why, judged)

    def _repeated(
        self, first: Trial, expected: Expected, arguments: Arguments, repeats: Repeats
    ) -> Trial | None:
        """A wrong trial, if a further call on the same tensors gives one."""
        assert first.judged
        case = first.case
        if self.is_empty(case) or not arguments.can_serve_again:
            return None
        if repeats.is_due():
            outcome = self.watcher.outcome(expected, arguments, Poisoning(POISONS[1]))
            if not have_same_bits(outcome, first.judged.outcome):
                self.is_deterministic = False
                if (trial := self._judged(case, expected, outcome)).status == "wrong":
                    return replace(trial, call="repeated")
        for other in repeats.other_contents(case, case is self.example, self.options):
            with contextlib.suppress(Outside):
                return self._refilled(first, other, arguments)
        return None

    def _refilled(self, first: Trial, other: Case, arguments: Arguments) -> Trial | None:
        assert first.judged
        expected, poisoning = self.expected(other), Poisoning(POISONS[2])
        outcome = self.watcher.outcome(expected, arguments, poisoning)
        if (trial := self._judged(other, expected, outcome)).status != "wrong":
            return None
        if self.watcher.is_lost or outcome.fault:
            return replace(trial, call="other contents")
        fresh = self.watcher.outcome(expected, self.watcher.arguments(expected), poisoning)
        is_right_afresh = self._judged(other, expected, fresh).status != "wrong"
        if is_right_afresh or have_same_bits(outcome, first.judged.outcome):
            return replace(trial, case=first.case, call="stale")
        return replace(trial, call="other contents")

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
