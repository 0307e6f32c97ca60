"""Summarises the errors of a batch of judged cases at once, which costs far less than case by case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, numpy_dtype, widened
from conformance.core.op import Op
from conformance.search.judged import JudgedCase
from reference.bounds import FORMATS, Array, Format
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
class _Inputs:
    """For each output of a case, the input band of each element; and whether the case is ordinary."""

    bands: tuple[Array, ...]
    ordinary: bool


# Every backend gets the same cases, so this is worked out once for each.
_INPUTS: WeakKeyDictionary[Case, _Inputs] = WeakKeyDictionary()


@np.errstate(all="ignore")
def errors(op: Op, backend: str, dtype: str, judged_cases: Sequence[JudgedCase]) -> Errors | None:
    """None if no case gave a real output that could be measured."""
    rows = [
        (m.error, m.value, m.bound, m.conforms, *_beside(judged, output))
        for judged in judged_cases
        for output, m in judged.measured.items()
        if m.value.dtype.kind == "f"
    ]
    if not rows:
        return None
    *columns, flags = zip(*rows, strict=True)
    error, value, bound, conforms, band, actual, true = (
        np.concatenate(column, axis=None) for column in columns
    )
    finite = np.isfinite(error)
    within, beyond = conforms & finite, ~conforms & finite
    ulps = _ulps(error[within], value[within], judged_cases[0].truth.precision.storage)
    shares, sizes, bounds = _worst(_slots(band, within + np.int16(2) * beyond), error, bound)
    ordinary = np.repeat(flags, [row[0].size for row in rows]) & within & (value == true)
    absolute, relative = _needs(actual.astype(true.dtype), true, dtype, conforms, ordinary)
    return Errors(
        op=op.name,
        backend=backend,
        dtype=dtype,
        ulps=_counts(np.ceil(4 * np.log2(np.clip(ulps, 2.0**-4, 2.0**64))).astype(int)),
        worst_ulp=float(ulps.max(initial=0)),
        worst_share=float(shares[1].max(initial=0)),
        input=op.main_input,
        within=_table(shares[1], sizes[1], bounds[1]),
        beyond=_table(shares[2], sizes[2], bounds[2]),
        not_finite=_counts(band[~conforms & ~finite].astype(int)),
        needs=_table(absolute[1:].max(axis=0), relative[1:].max(axis=0)),
        ordinary_needs=_table(absolute[2], relative[2]),
    )


def _beside(judged: JudgedCase, output: int) -> tuple[Array, Array, Array, bool]:
    case, actual = judged.truth.case, judged.outcome.outputs[output]
    if (inputs := _INPUTS.get(case)) is None:
        inputs = _INPUTS[case] = _inputs(case, [np.shape(a.value) for a in judged.truth.answers])
    actual = actual if actual.dtype.kind == "f" else widened(actual)
    return inputs.bands[output], actual, judged.truth.answers[output].value, inputs.ordinary


def _inputs(case: Case, shapes: list[tuple[int, ...]]) -> _Inputs:
    op = case.op
    main = case.inputs[op.main_input].astype(np.float64)
    lines_up = op.inputs[op.main_input].axes.endswith("...")
    bands = tuple(
        _bands(main.ravel())
        if lines_up and shape == main.shape
        else np.full(shape, _bands(_largest(main.ravel()))[0] if main.size else EMPTY)
        for shape in shapes
    )
    reals = [array.ravel() for array in case.inputs.values() if is_float(array.dtype)]
    return _Inputs(bands, all(map(_is_ordinary, reals)))


def _is_ordinary(values: Array) -> bool:
    if values.size > 100 * _FEW and not _is_ordinary(values[:_FEW]):
        return False
    size, (low, high) = np.abs(values, dtype=float), ORDINARY
    return bool(size.max(initial=0) <= high) and not size[size < low].any()


def _largest(values: Array) -> Array:
    """The finite value of the largest magnitude, with its sign, or any if none is finite."""
    at = np.abs(values).argmax()
    if not np.isfinite(values[at]):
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
    share = np.where(error > 0, error / bound, 0)
    shares = _highest(slots, share)
    worst = share == shares.ravel()[slots]
    return shares, _highest(slots[worst], error[worst]), _highest(slots[worst], bound[worst])


def _needs(
    actual: Array, true: Array, dtype: str, conforms: Array, ordinary: Array
) -> tuple[Array, Array]:
    """The largest absolute and relative error in each band of the true value; class 2 is ordinary.

    They hold whether a test compares with the true value or with that value rounded to the dtype.
    """
    stored = true.astype(numpy_dtype(dtype)).astype(true.dtype)
    np.copyto(stored, true, where=~np.isfinite(stored))
    distance = np.maximum(np.abs(actual - true), np.abs(actual - stored))
    size = np.minimum(np.abs(true), np.abs(stored))
    counted = conforms & np.isfinite(distance)
    slots = _slots(_bands(size.astype(np.float64)), counted * (np.int16(1) + ordinary))
    return _highest(slots, distance), _highest(slots, np.where(distance > 0, distance / size, 0))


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
    highest = np.full(3 * _SLOTS, -1, values.dtype)
    np.maximum.at(highest, slots, values)
    return highest.reshape(3, _SLOTS)


def _table(*columns: Array) -> dict[int, Any]:
    """A tuple of the columns' levels, for each band that was met."""
    (met,) = (columns[0] >= 0).nonzero()
    levels = _levels(np.array(columns).T[met]).tolist()
    return dict(zip((met - NOT_FINITE).tolist(), map(tuple, levels), strict=True))
