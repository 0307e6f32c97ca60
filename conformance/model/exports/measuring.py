"""Compares a whole model's outputs with eager's. No bound is derived for that: it is a measurement."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from conformance.core.dtypes import is_float, widened
from conformance.core.outcome import Outcome
from conformance.model.recording.records import EagerRuns
from conformance.model.recording.ties import TieRange
from conformance.workers.limits import LIMITS, over_limit
from reference.numerics import FORMATS, Array
from reports.format.checks import NO_EVIDENCE, Measurement

DRAWN = "may change from one random draw to the next, and no two runtimes draw alike"
_TIMES_EAGER = 32
_TIE = "eager differs as much when a tie, or a near tie, goes the other way"
_UNSTEADY = "eager's own runs lie too far apart here to tell"


def measured(
    eager: EagerRuns,
    outcome: Outcome,
    scale: float,
    dtype: str,
    ties: Callable[[], Mapping[str, TieRange]],
) -> Iterator[Measurement]:
    """`ties` is dear, and is called only if a difference needs explaining."""
    if outcome.fault == "declined":
        yield Measurement(scale, "", "inconclusive", f"declined: {outcome.message}")
    elif outcome.fault in LIMITS:
        yield Measurement(scale, "", "inconclusive", over_limit(outcome))
    elif outcome.fault:
        yield Measurement(scale, "", "wrong", f"{outcome.fault}: {outcome.message}")
    elif len(outcome.outputs) != len(eager.outputs):
        detail = f"{len(outcome.outputs)} outputs instead of {len(eager.outputs)}"
        yield Measurement(scale, "", "wrong", detail)
    else:
        for name, actual in zip(eager.outputs, outcome.outputs, strict=True):
            found = _output(eager, actual, Measurement(scale, name, "close"), dtype)
            detail = found.detail.removesuffix(f", but {_UNSTEADY}")
            is_open = found.verdict == "wrong" or detail != found.detail
            if is_open and actual.dtype == eager.outputs[name].dtype:
                tolerance = _half_the_digits(actual, dtype) * (found.size or 0)
                if (tie := ties().get(name)) and tie.reaches(actual, tolerance):
                    found = _differs(found, detail, _TIE)
            yield found


def _output(eager: EagerRuns, actual: Array, found: Measurement, dtype: str) -> Measurement:
    own = eager.outputs[found.output]
    if actual.dtype != own.dtype:
        return _differs(found, f"{actual.dtype} instead of {own.dtype}")
    # No number of runs bounds a rare event, in values or in shapes.
    if found.output in eager.drawn:
        return replace(found, verdict="inconclusive", detail=DRAWN)
    if actual.shape != own.shape:
        return _differs(found, f"shape {actual.shape} instead of {own.shape}")
    # A whole number has no rounding error: where it changes, a choice went another way.
    is_real = actual.dtype.kind not in "iub"
    others = ((run or {}).get(found.output, own) for run in (eager.exact, eager.nudged))
    exact, nudged = (_real(a if is_real and a.shape == own.shape else own) for a in others)
    result, own = _real(actual), _real(own)
    compared = np.isfinite(own) & np.isfinite(exact) & np.isfinite(result)
    error, eager_error = (_largest(array, exact, compared) for array in (result, own))
    size = _largest(0, exact, compared)
    found = replace(found, error=error, eager_error=eager_error if eager.exact else None, size=size)
    if detail := _specials(result, own, exact):
        return _differs(found, detail)
    if not compared.any() or (is_real and not size and not error):
        kind = "all 0" if compared.any() else "without a finite value" if own.size else "empty"
        return replace(found, verdict="inconclusive", detail=f"is {kind}, {NO_EVIDENCE}")
    if error <= _half_the_digits(actual, dtype) * size:
        return found
    if not is_real:
        return _differs(found, f"differs in {np.sum(result != own):,} of {own.size:,} elements")
    rounding = max(eager_error, _largest(nudged, own, compared & np.isfinite(nudged)))
    detail = f"off by {error:.3g} where eager is off by {eager_error:.3g}"
    if error > _TIMES_EAGER * rounding:
        is_slight = error <= _TIMES_EAGER * FORMATS["float32"].u * size
        doubt = "ONNX holds an attribute such as an epsilon in float32" * is_slight
        return _differs(found, detail, doubt)
    if _TIMES_EAGER * rounding >= size:  # An output of all zeros would pass too.
        # But a tie in some elements must not hide a fault in others. In 16 bits none is that steady.
        is_wide = _half_the_digits(actual, dtype) <= _half("float32")
        if is_wide and _strays(result, (own, exact, nudged), size):
            return _differs(found, f"off by {error:.3g}, also where rounding moves nothing")
        return _differs(found, detail, _UNSTEADY)
    return found


def _strays(result: Array, runs: Sequence[Array], size: float) -> bool:
    """Whether an element is far off on which all of eager's runs agree."""
    with np.errstate(all="ignore"):
        apart = np.max([np.abs(run - runs[0]) for run in runs], axis=0)
        steady = apart <= _TIMES_EAGER * FORMATS["float32"].u * size
        return bool((steady & (_TIMES_EAGER * np.abs(result - runs[0]) >= size)).any())


def _specials(result: Array, own: Array, exact: Array) -> str:
    """How the result's NaNs and infinities differ from eager's, if they do."""
    finite = np.isfinite(own) & np.isfinite(exact)
    for word, where in {"NaN": np.isnan(result), "inf": np.isinf(result)}.items():
        if count := np.count_nonzero(where & finite):
            return f"{word} in {count:,} of {result.size:,} elements where eager is finite"
    if count := np.count_nonzero(np.isfinite(result) & ~np.isfinite(own) & ~np.isfinite(exact)):
        return f"finite in {count:,} elements where eager is not"
    if count := np.count_nonzero(np.isinf(own) & (own == exact) & (result != own)):
        return f"NaN or the other inf in {count:,} elements where eager is inf"
    return ""


def _half_the_digits(actual: Array, dtype: str) -> float:
    return max(_half(dtype), _half(actual.dtype.name)) if is_float(actual.dtype) else 0


def _differs(found: Measurement, detail: str, doubt: str = "") -> Measurement:
    if doubt:
        return replace(found, verdict="inconclusive", detail=f"{detail}, but {doubt}")
    return replace(found, verdict="wrong", detail=detail)


def _half(dtype: str) -> float:
    return math.sqrt(FORMATS[dtype].u) if dtype in FORMATS else 0.0


def _real(array: Array) -> Array:
    return array if array.dtype.kind == "c" else widened(array).astype(np.float64)


def _largest(first: Array | int, second: Array, where: Array) -> float:
    with np.errstate(all="ignore"):
        return min(float(np.max(np.abs(first - second), where=where, initial=0)), 1e308)
