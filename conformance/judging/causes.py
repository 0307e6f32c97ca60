"""Guesses at the cause of an error from its pattern. Each is given only where it fits the evidence."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from conformance.core.dtypes import is_float, widened
from conformance.judging.judge import Divergence, Truth
from reference.numerics import Array

_FEW = 16  # So few elements show no pattern.
_FORMATS = {10: "TF32 or float16", 7: "bfloat16"}


@np.errstate(all="ignore")
def likely_cause(truth: Truth, divergence: Divergence, actual: Array) -> str:
    if divergence.mask is None or divergence.symptom not in ("value", "inaccurate"):
        return ""
    true = np.asarray(truth.answers[divergence.output].value, np.float64)
    error = widened(actual) - true
    usable = np.isfinite(error)
    unit = np.max(np.abs(true), where=usable, initial=0) or 1.0
    true, error = (np.where(usable, each, 0) / unit for each in (true, error))
    return (
        _place(divergence.mask)
        or _bias(true, error, truth.case.size)
        or _fewer_bits(truth, divergence.output, true, error, unit)
    )


def _place(mask: Array) -> str:
    """A fault at an edge, as in the last tile."""
    names = {mask.ndim - 1: "column" if mask.ndim > 1 else "element", mask.ndim - 2: "row"}
    for axis, length in reversed(list(enumerate(mask.shape))):
        hit = np.flatnonzero(mask.any(tuple(other for other in range(mask.ndim) if other != axis)))
        for end, count in (("last", length - hit[0]), ("first", hit[-1] + 1)):
            # Scattered faults must not look like this by chance.
            if 2 * count <= length and (count / length) ** np.count_nonzero(mask) < 1e-4:
                name = names.get(axis, "place") + "s" * int(count > 1)
                where = f"{end} {count} {name}" if count > 1 else f"{end} {name}"
                return f"only in the {where}" + ("" if axis in names else f" of axis {axis}")
    return ""


def _bias(true: Array, error: Array, inputs: int) -> str:
    share = np.vdot(true, error) / np.vdot(true, true)
    if inputs < _FEW or not 0 < abs(share) < 0.5 or _size(error - share * true) > _size(error) / 8:
        return ""
    return f"biased by {100 * share:+.2g}%"


def _fewer_bits(truth: Truth, output: int, true: Array, error: Array, unit: float) -> str:
    """Works the answer out again from inputs that lost their last bits, and sees if that is nearer."""
    if getattr(truth.answers[output], "is_sampled", False):  # A deep formula is too dear for that.
        return ""
    relative = _size(error) / _size(true)
    for bits, names in _FORMATS.items():
        if true.size < _FEW or not 2.0 ** (-bits - 9) < relative < 2.0 ** (4 - bits):
            continue
        for inputs in _with_bits(truth, bits):
            try:
                other = truth.case.with_inputs(**inputs).answers(truth.precision)[output].value
            except ValueError:
                continue
            if (
                np.shape(other) == true.shape
                and _size(true + error - other / unit) < _size(error) / 2
            ):
                return f"as if the inputs had {bits} bits: {names}?"
    return ""


def _with_bits(truth: Truth, bits: int) -> Iterator[dict[str, Array]]:
    """Rounded, and then cut off."""
    wide = {k: v for k, v in truth.case.inputs.items() if is_float(v.dtype) and v.itemsize > 2}
    parts = {name: np.frexp(array) for name, array in wide.items()}
    for step in (np.rint, np.trunc) if wide else ():
        yield {
            k: np.asarray(np.ldexp(step(np.ldexp(m, bits + 1)), e - bits - 1))
            for k, (m, e) in parts.items()
        }


def _size(values: Array) -> np.floating[Any]:
    return np.linalg.norm(np.nan_to_num(np.asarray(values, np.float64).ravel()))
