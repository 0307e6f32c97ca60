"""Judges a whole batch of results in one step, with all their elements in a row.

That step only clears a case of which `judge` would find nothing to say. Every other case is left to it.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conformance.core.dtypes import widened
from conformance.core.outcome import Outcome
from conformance.judging.judge import Measured, Truth
from conformance.judging.sharpness import surely_accurate
from reference.numerics import Answer, Array, Bounded
from reference.numerics.quick import in_shape, record

_Form = list[tuple[np.dtype[Any], tuple[int, ...]]]


@record
class Output:
    """A bounded output of one case, and its `span` in the row."""

    truth: Truth
    number: int
    answer: Bounded
    span: slice

    @property
    def size(self) -> int:
        return self.answer.value.size


@dataclass(frozen=True)
class Expected:
    """The answers to cases of one precision. An error up to `harmless` conforms, and is not inaccurate.

    A case has no `form` if more than its values' errors has to be checked.
    """

    outputs: Sequence[Sequence[Output]]
    forms: Sequence[_Form | None]
    edges: Array  # Between the cases.
    value: Array
    limit: Array
    harmless: Array

    @staticmethod
    @np.errstate(all="ignore")
    def of(truths: Sequence[Truth]) -> "Expected":
        outputs, edges = [], [0]
        for truth in truths:
            outputs.append(own := _outputs(truth, edges[-1]))
            edges.append(own[-1].span.stop if own else edges[-1])
        every, work = [*itertools.chain(*outputs)], truths[0].precision.work
        value = in_a_row([each.answer.value for each in every], work)
        limit = in_a_row([each.truth.limits[each.number] for each in every], work)
        scales = [surely_accurate(each.answer, each.truth.precision.long_sums) for each in every]
        errors = [
            in_shape(e, x.answer.value.shape) for (e, _), x in zip(scales, every, strict=True)
        ]
        times = np.repeat([factor for _, factor in scales], [each.size for each in every])
        harmless = np.minimum(limit, in_a_row(errors, work) * times)
        return Expected(outputs, [*map(_form, truths)], np.array(edges), value, limit, harmless)

    @np.errstate(all="ignore")
    def compared(self, outcomes: Mapping[int, Outcome]) -> "Compared":
        """`outcomes` are by the number of their case, and need not cover all cases."""
        fits = [_has_form(outcomes.get(at), form) for at, form in enumerate(self.forms)]
        arrays = [
            array
            for at, own in enumerate(self.outputs)
            for array in (outcomes[at].outputs if fits[at] else [self.value[x.span] for x in own])
        ]
        actual = in_a_row(arrays, self.value.dtype)
        error = np.abs(actual - self.value)
        (doubtful,) = (~(error <= self.harmless)).nonzero()
        found, true = actual[doubtful], self.value[doubtful]
        doubtful = doubtful[(found != true) & ~(np.isnan(found) & np.isnan(true))]
        is_clear = np.logical_and(fits, np.diff(doubtful.searchsorted(self.edges)) == 0)
        conforms = np.repeat(is_clear, np.diff(self.edges))
        measured = Measured(error, self.value.copy(), self.limit.copy(), conforms)
        return Compared(self, is_clear.tolist(), actual, measured, conforms.copy())


@dataclass(frozen=True)
class Compared:
    """A program's results in a row. Only the cases that are clear, or were entered, are measured."""

    expected: Expected
    is_clear: list[bool]
    actual: Array
    measured: Measured
    is_measured: Array

    @np.errstate(all="ignore")
    def enter(self, case: int, outcome: Outcome, measured: Mapping[int, Measured]) -> None:
        """Takes what `judge` measured of a case that is not clear."""
        for output in (each for each in self.expected.outputs[case] if each.number in measured):
            array = outcome.outputs[output.number]
            self.actual[output.span] = (
                array if array.dtype.kind == "f" else widened(array)
            ).ravel()
            self.is_measured[output.span] = True
            for name, row in vars(self.measured).items():
                row[output.span] = np.ravel(getattr(measured[output.number], name))


def in_a_row(arrays: Sequence[Any], dtype: Any) -> Array:
    return np.concatenate([np.empty(0, dtype), *arrays], axis=None, dtype=dtype, casting="unsafe")


def _outputs(truth: Truth, start: int) -> list[Output]:
    found = []
    for number, answer in enumerate(truth.answers):
        if isinstance(answer, Bounded):
            found.append(
                Output(truth, number, answer, slice(start, start := start + answer.value.size))
            )
    return found


def _form(truth: Truth) -> _Form | None:
    if not all(map(_is_plain, truth.answers)):
        return None
    return [(truth.dtype(at), answer.value.shape) for at, answer in enumerate(truth.answers)]


def _is_plain(answer: Answer) -> bool:
    """Whole numbers may have more digits than the row holds."""
    is_real = isinstance(answer, Bounded) and answer.value.dtype.kind == "f" and not answer.ends
    return is_real and not answer.mismatch


def _has_form(outcome: Outcome | None, form: _Form | None) -> bool:
    if outcome is None or outcome.fault or outcome.changed:
        return False
    return [(array.dtype, array.shape) for array in outcome.outputs] == form
