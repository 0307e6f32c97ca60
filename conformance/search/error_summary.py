"""Summarises the errors of a batch of judged cases at once, which costs far less than case by case."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, numpy_dtype
from conformance.judging.batch import Compared, Expected, Output, in_a_row
from reference.numerics import FORMATS, Array, Format
from reference.numerics.quick import some
from reports.format.results import Errors
from reports.format.scales import EDGES, EMPTY, INFINITE, NOT_FINITE, ORDINARY, STEPS, ZERO

# By the sign and the exponent of a double, which are its first twelve bits.
_BAND = (1 + np.searchsorted(EDGES, np.arange(2048) - 1022)).astype(np.int8)
_BAND = np.concatenate([_BAND, -_BAND])
_EXPONENT_BITS = 0x7FF << 52
# Each element goes to a slot for its band, in one of three classes. Class 0 is never read.
_SLOTS = NOT_FINITE + 1 + EMPTY


@dataclass(frozen=True)
class _Answers:
    """What no result changes, for each element of the row.

    `stored` is the true value in the dtype, and `size` the smaller magnitude of the two. The slots are
    those of an element that conforms: by its input, and by its size, where class 2 is ordinary.
    """

    counts: Array
    input_slot: Array
    size_slot: Array
    stored: Array
    size: Array
    spacing: Array

    @staticmethod
    def of(outputs: Sequence[Output], true: Array) -> "_Answers":
        truth, sizes = outputs[0].truth, [each.size for each in outputs]
        dtype = numpy_dtype(truth.case.dtype)
        stored = true.astype(dtype).astype(true.dtype) if is_float(dtype) else true.copy()
        np.copyto(stored, true, where=~np.isfinite(stored))
        size = np.minimum(np.abs(true), np.abs(stored))
        ordinary = np.repeat(_are_ordinary([each.truth.case for each in outputs]), sizes)
        return _Answers(
            np.repeat([*map(_counts_as_real, outputs)], sizes),
            _slots(_input_bands(outputs)),
            _slots(_bands(size.astype(np.float64, copy=False))) + _SLOTS * ordinary,
            stored,
            size,
            _spacing(true, truth.precision.storage),
        )


@dataclass(frozen=True)
class Summaries:
    """For one batch, whose programs all meet the same answers."""

    expected: Expected

    @cached_property
    def _outputs(self) -> list[Output]:
        return [*itertools.chain(*self.expected.outputs)]

    @cached_property
    def _answers(self) -> _Answers:
        return _Answers.of(self._outputs, self.expected.value)

    @np.errstate(all="ignore")
    def of(self, compared: Compared) -> Errors | None:
        """None if no element of a real output could be measured. It names no backend."""
        if not some(compared.is_measured):
            return None
        answers, truth = self._answers, self._outputs[0].truth
        if not some(counts := answers.counts & compared.is_measured):
            return None
        error, value, bound, conforms = vars(compared.measured).values()
        conforms, finite = conforms & counts, np.isfinite(error)
        within, spacing = conforms & finite, answers.spacing
        (others,) = ((value != self.expected.value) & within).nonzero()  # Other right answers.
        if others.size:
            spacing = spacing.copy()
            spacing[others] = _spacing(value[others], truth.precision.storage)
        ulps = _ulps((error / spacing)[within], truth.precision.storage)
        slots, (wrong,) = answers.input_slot * within, (counts & ~conforms).nonzero()
        slots[wrong] = (answers.input_slot[wrong] + _SLOTS) * finite[wrong]
        shares, sizes, bounds = _worst(slots, error, bound)
        unusual = np.concatenate([others, (conforms & ~finite).nonzero()[0]])
        absolute, relative = self._needs(compared.actual, conforms, unusual)
        return Errors(
            op=truth.case.op.name,
            backend="",
            dtype=truth.case.dtype,
            ulps=_counts(np.ceil(4 * np.log2(np.clip(ulps, 2.0**-4, 2.0**64))).astype(int)),
            worst_ulp=float(ulps.max(initial=0)),
            worst_share=float(shares[1].max(initial=0)),
            input=truth.case.op.main_input,
            within=_table(shares[1], sizes[1], bounds[1]),
            beyond=_table(shares[2], sizes[2], bounds[2]),
            not_finite=_counts(answers.input_slot[wrong[~finite[wrong]]] - _slots(np.int8(0))),
            needs=_table(absolute[1:].max(axis=0), relative[1:].max(axis=0)),
            ordinary_needs=_table(absolute[2], relative[2]),
        )

    def _needs(self, actual: Array, conforms: Array, unusual: Array) -> tuple[Array, Array]:
        """The largest absolute and relative error in each band of the true value. The `unusual`
        elements do not count as ordinary.

        They hold whether a test compares with the true value or with that value rounded to the dtype.
        """
        answers = self._answers
        distance = np.maximum(np.abs(actual - self.expected.value), np.abs(actual - answers.stored))
        slots = answers.size_slot * (conforms & np.isfinite(distance))
        slots[unusual] -= _SLOTS * (slots[unusual] >= 2 * _SLOTS)
        return _highest(slots, distance), _highest(slots, _shares(distance, answers.size))


def _counts_as_real(output: Output) -> bool:
    """Integers are summarised where they are the op's arithmetic, and not places."""
    truth = output.truth
    if output.answer.value.dtype.kind == "f":
        return True
    return truth.case.op.of_integers and truth.dtype(output.number).name == truth.case.dtype


def _input_bands(outputs: Sequence[Output]) -> Array:
    """An element has that of its own element of the main input, or else that of the largest."""
    op = outputs[0].truth.case.op
    mains = [each.truth.case.inputs[op.main_input] for each in outputs]
    values, lengths = in_a_row(mains, np.float64), np.array([main.size for main in mains])
    lines_up = op.inputs[op.main_input].axes.endswith("...")
    own = [
        lines_up and x.answer.value.shape == m.shape for x, m in zip(outputs, mains, strict=True)
    ]
    if all(own):
        return _bands(values)
    largest = np.where(lengths, _bands(_largest(values, lengths)), EMPTY).astype(np.int8)
    sizes = [each.size for each in outputs]
    found = np.repeat(largest, sizes)
    if any(own):
        found[np.repeat(own, sizes)] = _bands(values[np.repeat(own, lengths)])
    return found


def _largest(values: Array, lengths: Array) -> Array:
    """In each run of values: the first finite one of the largest magnitude, or else the first."""
    size = np.where(np.isfinite(values), np.abs(values), -1)
    (tops,) = (size == np.repeat(_of_runs(np.maximum, size, lengths), lengths)).nonzero()
    return np.append(values[tops], 0)[tops.searchsorted(np.cumsum(lengths) - lengths)]


def _are_ordinary(cases: Sequence[Case]) -> Array:
    reals = [[a for a in case.inputs.values() if is_float(a.dtype)] for case in cases]
    size, (low, high) = np.abs(in_a_row([*itertools.chain(*reals)], np.float64)), ORDINARY
    lengths = np.array([sum(array.size for array in own) for own in reals])
    is_ordinary = (size <= high) & ((size >= low) | (size == 0))
    return _of_runs(np.logical_and, is_ordinary, lengths) | (lengths == 0)


def _of_runs(function: np.ufunc, values: Array, lengths: Array) -> Array:
    """Reduces each run of these lengths. An empty one gives 0."""
    found, filled = np.zeros(lengths.size, values.dtype), lengths > 0
    found[filled] = function.reduceat(values, (np.cumsum(lengths) - lengths)[filled])
    return found


def _bands(values: Array) -> Array:
    bands = _BAND.take(values.view(np.int64) >> 52)
    bands[np.isnan(values)] = NOT_FINITE
    return bands * (values != 0)


def _levels(values: Array) -> Array:
    levels = np.clip(np.ceil(STEPS * np.log2(values)), ZERO + 1, INFINITE)
    return np.where(values > 0, levels, ZERO).astype(np.int64)


def _spacing(value: Array, form: Format) -> Array:
    """The power of two at or below each value, of which an ULP is `2u`."""
    size = np.clip(np.abs(value.astype(float)), form.smallest_normal, FORMATS["float64"].largest)
    return (size.view(np.int64) & _EXPONENT_BITS).view(float)


def _ulps(relative: Array, form: Format) -> Array:
    return np.minimum(relative.astype(float, copy=False) / (2 * form.u), 2.0**1000)


def _worst(slots: Array, error: Array, bound: Array) -> tuple[Array, Array, Array]:
    """For each slot, the largest error/bound, and that element's error and bound."""
    share = _shares(error, bound)
    shares = _highest(slots, share)
    (worst,) = (share == shares.ravel().take(slots)).nonzero()
    slots = slots[worst]
    return shares, _highest(slots, error[worst]), _highest(slots, bound[worst])


def _shares(errors: Array, sizes: Array) -> Array:
    """0 where there is no error."""
    return np.fmax(errors / sizes, 0)


def _counts(keys: Array) -> dict[int, int]:
    if not keys.size:
        return {}
    least = int(keys.min())
    counts = np.bincount(keys - least)
    (met,) = counts.nonzero()
    return dict(zip((met + least).tolist(), counts[met].tolist(), strict=True))


def _slots(bands: Any) -> Array:
    """In class 1."""
    return bands.astype(np.intp) + (_SLOTS + NOT_FINITE)


def _highest(slots: Array, values: Array) -> Array:
    """The highest value in each class and band, or -1 where there is none."""
    found = np.full(3 * _SLOTS, -1, values.dtype)
    np.maximum.at(found, slots, values)
    return found.reshape(3, _SLOTS)


def _table(*columns: Array) -> dict[int, Any]:
    """A tuple of the columns' levels, for each band that was met."""
    (met,) = (columns[0] >= 0).nonzero()
    levels = _levels(np.array(columns).T[met]).tolist()
    return dict(zip((met - NOT_FINITE).tolist(), map(tuple, levels), strict=True))
