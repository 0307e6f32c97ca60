"""Summarises the errors of a batch of judged cases at once, which costs far less than case by case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conformance.core.dtypes import is_float, numpy_dtype, widened
from conformance.core.op import Op
from conformance.judging.judge import Truth
from conformance.search.judged import JudgedCase
from reference.numerics import FORMATS, Array, Format
from reference.numerics.quick import highest, some
from reports.format.results import Errors
from reports.format.scales import EDGES, EMPTY, INFINITE, NOT_FINITE, ORDINARY, STEPS, ZERO

# By the sign and the exponent of a double, which are its first twelve bits.
_BAND = (1 + np.searchsorted(EDGES, np.arange(2048) - 1022)).astype(np.int8)
_BAND = np.concatenate([_BAND, -_BAND])
_EXPONENT_BITS = 0x7FF << 52
_FEW = 32
# Each element goes to a slot for its band, in one of three classes. Class 0 is never read.
_SLOTS = NOT_FINITE + 1 + EMPTY


@dataclass(frozen=True)
class _Answers:
    """What no result changes, for all the elements of some outputs in a row.

    `stored` is the true value in the dtype, and `size` the smaller magnitude of the two.
    """

    input_band: Array
    ordinary: Array
    true: Array
    stored: Array
    size: Array
    size_band: Array


@dataclass(frozen=True)
class Summaries:
    """For one batch. Its programs meet the same answers, and many give the same results."""

    op: Op
    dtype: str
    _found: dict[tuple[JudgedCase, ...], Errors | None] = field(default_factory=dict)
    _inputs: dict[Truth, tuple[list[Array], bool]] = field(default_factory=dict)
    _last: dict[tuple[tuple[Truth, int], ...], _Answers] = field(default_factory=dict)

    def of(self, judged_cases: tuple[JudgedCase, ...]) -> Errors | None:
        """None if no case gave a real output that could be measured. It names no backend."""
        if judged_cases not in self._found:
            outputs = [
                (judged, output)
                for judged in judged_cases
                for output, measured in judged.measured.items()
                if measured.value.dtype.kind == "f" or self._is_computed(judged, output)
            ]
            self._found[judged_cases] = self._errors(outputs) if outputs else None
        return self._found[judged_cases]

    def _is_computed(self, judged: JudgedCase, output: int) -> bool:
        """Integers are summarised where they are the op's arithmetic, and not places."""
        return self.op.of_integers and judged.truth.dtype(output).name == self.dtype

    @np.errstate(all="ignore")
    def _errors(self, outputs: Sequence[tuple[JudgedCase, int]]) -> Errors:
        answers = self._answers(tuple((judged.truth, output) for judged, output in outputs))
        rows = (
            (*vars(judged.measured[output]).values(), _real(judged.outcome.outputs[output]))
            for judged, output in outputs
        )
        error, value, bound, conforms, actual = map(_in_a_row, zip(*rows, strict=True))
        value = value.astype(answers.true.dtype, copy=False)
        finite, band = np.isfinite(error), answers.input_band
        within, beyond = conforms & finite, ~conforms & finite
        ulps = _ulps(error[within], value[within], outputs[0][0].truth.precision.storage)
        shares, sizes, bounds = _worst(_slots(band, within + np.int16(2) * beyond), error, bound)
        ordinary = answers.ordinary & within & (value == answers.true)
        absolute, relative = _needs(actual.astype(answers.true.dtype), answers, conforms, ordinary)
        return Errors(
            op=self.op.name,
            backend="",
            dtype=self.dtype,
            ulps=_counts(np.ceil(4 * np.log2(np.clip(ulps, 2.0**-4, 2.0**64))).astype(int)),
            worst_ulp=float(ulps.max(initial=0)),
            worst_share=float(shares[1].max(initial=0)),
            input=self.op.main_input,
            within=_table(shares[1], sizes[1], bounds[1]),
            beyond=_table(shares[2], sizes[2], bounds[2]),
            not_finite=_counts(band[~conforms & ~finite].astype(int)),
            needs=_table(absolute[1:].max(axis=0), relative[1:].max(axis=0)),
            ordinary_needs=_table(absolute[2], relative[2]),
        )

    def _answers(self, outputs: tuple[tuple[Truth, int], ...]) -> _Answers:
        if outputs in self._last:
            return self._last[outputs]
        self._last.clear()
        self._inputs.update((t, _inputs(t)) for t, _ in outputs if t not in self._inputs)
        bands = [self._inputs[truth][0][output] for truth, output in outputs]
        flags = [self._inputs[truth][1] for truth, _ in outputs]
        true = _in_a_row([truth.answers[output].value for truth, output in outputs])
        stored = true.astype(numpy_dtype(self.dtype))
        true = true.astype(np.float64) if self.op.of_integers else true
        stored = stored.astype(true.dtype)
        np.copyto(stored, true, where=~np.isfinite(stored))
        size = np.minimum(np.abs(true), np.abs(stored))
        ordinary = np.repeat(flags, [each.size for each in bands])
        self._last[outputs] = found = _Answers(
            _in_a_row(bands), ordinary, true, stored, size, _bands(size.astype(np.float64))
        )
        return found


def _in_a_row(arrays: Sequence[Array]) -> Array:
    return np.concatenate(arrays, axis=None)


def _real(actual: Array) -> Array:
    return actual if actual.dtype.kind == "f" else widened(actual)


def _inputs(truth: Truth) -> tuple[list[Array], bool]:
    """For each output, the input band of each element; and whether the case is ordinary."""
    case, op = truth.case, truth.case.op
    main = case.inputs[op.main_input].astype(np.float64)
    lines_up = op.inputs[op.main_input].axes.endswith("...")
    bands = [
        _bands(main.ravel())
        if lines_up and shape == main.shape
        else np.full(shape, _bands(_largest(main.ravel()))[0] if main.size else EMPTY, np.int8)
        for shape in (np.shape(answer.value) for answer in truth.answers)
    ]
    reals = [array.ravel() for array in case.inputs.values() if is_float(array.dtype)]
    return bands, all(map(_is_ordinary, reals))


def _is_ordinary(values: Array) -> bool:
    if values.size > 100 * _FEW and not _is_ordinary(values[:_FEW]):
        return False
    size, (low, high) = np.abs(values, dtype=float), ORDINARY
    return bool(highest(size) <= high) and not some(size[size < low])


def _largest(values: Array) -> Array:
    """The finite value of the largest magnitude, with its sign, or any if none is finite."""
    at = np.abs(values).argmax()
    if not math.isfinite(values[at]):
        at = np.where(np.isfinite(values), np.abs(values), -1).argmax()
    return values[at : at + 1]


def _bands(values: Array) -> Array:
    bands = _BAND.take(values.view(np.int64) >> 52)
    bands[np.isnan(values)] = NOT_FINITE
    return bands * (values != 0)


def _levels(values: Array) -> Array:
    levels = np.clip(np.ceil(STEPS * np.log2(values)), ZERO + 1, INFINITE)
    return np.where(values > 0, levels, ZERO).astype(np.int64)


def _ulps(error: Array, value: Array, form: Format) -> Array:
    size = np.clip(np.abs(value.astype(float)), form.smallest_normal, FORMATS["float64"].largest)
    power_of_two = (size.view(np.int64) & _EXPONENT_BITS).view(float)
    return np.minimum((error / power_of_two).astype(float) / (2 * form.u), 2.0**1000)


def _worst(slots: Array, error: Array, bound: Array) -> tuple[Array, Array, Array]:
    """For each slot, the largest error/bound, and that element's error and bound."""
    share = _shares(error, bound)
    shares = _highest(slots, share)
    worst = share == shares.ravel()[slots]
    return shares, _highest(slots[worst], error[worst]), _highest(slots[worst], bound[worst])


def _needs(
    actual: Array, answers: _Answers, conforms: Array, ordinary: Array
) -> tuple[Array, Array]:
    """The largest absolute and relative error in each band of the true value; class 2 is ordinary.

    They hold whether a test compares with the true value or with that value rounded to the dtype.
    """
    distance = np.maximum(np.abs(actual - answers.true), np.abs(actual - answers.stored))
    counted = conforms & np.isfinite(distance)
    slots = _slots(answers.size_band, counted * (np.int16(1) + ordinary))
    return _highest(slots, distance), _highest(slots, _shares(distance, answers.size))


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


def _slots(bands: Array, classes: Array) -> Array:
    return (classes * _SLOTS + NOT_FINITE + bands).astype(np.intp)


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
