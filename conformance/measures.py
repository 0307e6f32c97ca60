"""Summarises the errors of a batch of trials at once, which costs far less than case by case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from conformance import ops
from conformance.case import Case
from conformance.dtypes import is_float, numpy_dtype, widened
from conformance.trial import Trial
from reference.precision import Array, Format
from reports.results import Errors
from reports.scales import EDGES, INFINITE, NOT_FINITE, ORDINARY, STEPS, ZERO

_LEAST_EXPONENT = -1080
_BAND_OF_EXPONENT = (1 + np.searchsorted(EDGES, np.arange(_LEAST_EXPONENT, 1025))).astype(np.int8)
_SPAN = 1 << 16  # More than there are levels, so that two can share an integer.
_NONE = np.iinfo(np.int64).min


@dataclass(frozen=True)
class _Inputs:
    """For each output of a case, the input band of each element; and whether the case is ordinary."""

    bands: tuple[Array, ...]
    ordinary: bool


# Every backend gets the same cases, so this is worked out once for each.
_INPUTS: WeakKeyDictionary[Case, _Inputs] = WeakKeyDictionary()


@np.errstate(all="ignore")
def errors(op: str, backend: str, dtype: str, trials: Sequence[Trial]) -> Errors | None:
    """None if no trial gave a real output that could be measured."""
    rows = [
        (m.error, m.value, m.bound, m.conforms, *_beside(trial, output))
        for trial in trials
        for output, m in trial.measured.items()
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
    ulps = _ulps(error[within], value[within], trials[0].truth.precision.storage)
    bound_level = _levels(bound)
    share = np.where(error > 0, _levels(error) - bound_level, ZERO)
    actual = actual.astype(true.dtype)
    comparable = conforms & np.isfinite(actual) & np.isfinite(true)
    ordinary = np.repeat(flags, [row[0].size for row in rows]) & within & (value == true)
    distances = _distances(actual, true, dtype)
    return Errors(
        op=op,
        backend=backend,
        dtype=dtype,
        ulps=_counts(np.ceil(4 * np.log2(np.clip(ulps, 2.0**-4, 2.0**64))).astype(int)),
        worst_ulp=float(ulps.max(initial=0)),
        worst_share=float(np.max(error / bound, where=within & (bound > 0), initial=0)),
        input=ops.get(op).main_input,
        within=_worst(band[within], share[within], bound_level[within]),
        beyond=_worst(band[beyond], np.maximum(share[beyond], 1), bound_level[beyond]),
        not_finite=_counts(band[~conforms & ~finite].astype(int)),
        needs=_needs(*(column[comparable] for column in distances)),
        ordinary_needs=_needs(*(column[ordinary] for column in distances)),
    )


def _beside(trial: Trial, output: int) -> tuple[Array, Array, Array, bool]:
    case, actual = trial.truth.case, trial.outcome.outputs[output]
    if (inputs := _INPUTS.get(case)) is None:
        inputs = _INPUTS[case] = _inputs(case, [np.shape(a.value) for a in trial.truth.answers])
    actual = actual if actual.dtype.kind == "f" else widened(actual)
    return inputs.bands[output], actual, trial.truth.answers[output].value, inputs.ordinary


def _inputs(case: Case, shapes: list[tuple[int, ...]]) -> _Inputs:
    op = ops.get(case.op)
    main = case.inputs[op.main_input].astype(np.float64)
    lines_up = op.inputs[op.main_input].axes.endswith("...")
    bands = tuple(
        _bands(main.ravel())
        if lines_up and shape == main.shape
        else np.full(shape, _bands(_largest(main))[0])
        for shape in shapes
    )
    sizes = (np.abs(array, dtype=float) for array in case.inputs.values() if is_float(array.dtype))
    low, high = ORDINARY
    return _Inputs(bands, all((((s >= low) & (s <= high)) | (s == 0)).all() for s in sizes))


def _largest(values: Array) -> Array:
    """The finite value of the largest magnitude, with its sign."""
    finite = values[np.isfinite(values)]
    return finite[[np.abs(finite).argmax()]] if finite.size else np.zeros(1)


def _bands(values: Array) -> Array:
    size = _BAND_OF_EXPONENT[np.frexp(values)[1] - _LEAST_EXPONENT]
    size[~np.isfinite(values)] = NOT_FINITE
    size[values == 0] = 0
    return np.where(values < 0, -size, size)


def _levels(values: Array) -> Array:
    """The mantissa is taken apart since a long double's logarithm is slow."""
    mantissa, exponent = np.frexp(values)
    levels = STEPS * exponent + np.ceil(STEPS * np.log2(mantissa.astype(np.float64)))
    levels = np.maximum(np.fmin(levels, INFINITE), ZERO + 1)
    return np.where(values > 0, levels, ZERO).astype(np.int64)


def _ulps(error: Array, value: Array, form: Format) -> Array:
    exponent = np.frexp(np.maximum(np.abs(value), form.smallest_normal))[1]
    return np.minimum(np.ldexp(error, form.digits - exponent), 2.0**1000).astype(float)


def _distances(actual: Array, true: Array, dtype: str) -> tuple[Array, Array, Array]:
    """The band of the true value, and the levels of the absolute and the relative error.

    They hold whether a test compares with the true value or with that value rounded to the dtype.
    """
    stored = true.astype(numpy_dtype(dtype)).astype(true.dtype)
    stored = np.where(np.isfinite(stored), stored, true)
    distance = np.maximum(np.abs(actual - true), np.abs(actual - stored))
    size = np.minimum(np.abs(true), np.abs(stored))
    return _bands(size.astype(np.float64)), _levels(distance), _levels(distance / size)


def _counts(keys: Array) -> dict[int, int]:
    if not keys.size:
        return {}
    least = int(keys.min())
    counts = np.bincount(keys - least)
    (met,) = counts.nonzero()
    return dict(zip((met + least).tolist(), counts[met].tolist(), strict=True))


def _highest(bands: Array, values: Array) -> tuple[list[Any], Array]:
    """The bands that occur, and the highest value in each."""
    highest = np.full(2 * NOT_FINITE + 1, _NONE)
    np.maximum.at(highest, bands.astype(np.intp) + NOT_FINITE, values)
    (met,) = (highest != _NONE).nonzero()
    return (met - NOT_FINITE).tolist(), highest[met]


def _worst(bands: Array, share: Array, bound: Array) -> dict[int, tuple[int, int]]:
    keys, both = _highest(bands, share * _SPAN + (bound - ZERO))
    return _pairs(keys, both // _SPAN, both % _SPAN + ZERO)


def _needs(bands: Array, absolute: Array, relative: Array) -> dict[int, tuple[int, int]]:
    return _pairs(*_highest(bands, absolute), _highest(bands, relative)[1])


def _pairs(keys: list[int], first: Array, second: Array) -> dict[int, tuple[int, int]]:
    return dict(zip(keys, zip(first.tolist(), second.tolist(), strict=True), strict=True))
