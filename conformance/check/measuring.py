"""Compares a whole model's outputs with eager's. No bound is derived for that: it is a measurement."""

import math
from collections.abc import Collection, Iterator

import numpy as np
from msgspec.structs import replace

from conformance.check.records import Eager
from conformance.core.dtypes import is_float, widened
from conformance.core.outcome import Outcome
from reference.bounds import FORMATS, Array
from reports.format.checks import Measurement

_TIMES_EAGER = 32
# A large model may overrun these with nothing wrong.
LIMITS = {"timeout": "--case-timeout", "memory": "--memory-limit"}


def over_limit(outcome: Outcome) -> str:
    return f"{outcome.message}. A large model needs a higher {LIMITS[str(outcome.fault)]}"


def measured(
    eager: Eager, outcome: Outcome, scale: float, chosen: Collection[str], dtype: str
) -> Iterator[Measurement]:
    """`chosen` names the outputs that depend on a discrete choice, which a tie can flip."""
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
            yield _output(eager, actual, Measurement(scale, name, "close"), name in chosen, dtype)


def _output(
    eager: Eager, actual: Array, found: Measurement, chosen: bool, dtype: str
) -> Measurement:
    own = eager.outputs[found.output]
    exact, nudged = (
        (run or eager.outputs).get(found.output) for run in (eager.exact, eager.nudged)
    )
    steady = all(other is not None and other.shape == own.shape for other in (exact, nudged))
    doubt = "a tie or a random draw can change this output" if chosen else ""
    if actual.dtype != own.dtype:
        return _differs(found, f"{actual.dtype} instead of {own.dtype}")
    if actual.shape != own.shape:
        doubt = doubt or ("" if steady else "rounding changes eager's own shape")
        return _differs(found, f"shape {actual.shape} instead of {own.shape}", doubt)
    if exact is None or nudged is None or not steady:
        return _differs(found, "not compared", "rounding changes eager's own shape")
    result, own, exact, nudged = (_real(array) for array in (actual, own, exact, nudged))
    finite = np.isfinite(own) & np.isfinite(exact)
    compared = finite & np.isfinite(result)
    error, eager_error = (_largest(array, exact, compared) for array in (result, own))
    size = _largest(0, exact, compared)
    found = replace(found, error=error, eager_error=eager_error if eager.exact else None, size=size)
    for word, where in {"NaN": np.isnan(result), "inf": np.isinf(result)}.items():
        if count := np.count_nonzero(where & finite):
            detail = f"{word} in {count:,} of {result.size:,} elements where eager is finite"
            return _differs(found, detail, doubt if not finite.all() else "")
    if count := np.count_nonzero(np.isfinite(result) & ~np.isfinite(own) & ~np.isfinite(exact)):
        return _differs(found, f"finite in {count:,} elements where eager is not", doubt)
    if count := np.count_nonzero(np.isinf(own) & (own == exact) & (result != own)):
        return _differs(
            found, f"NaN or the other inf in {count:,} elements where eager is inf", doubt
        )
    rounding = max(eager_error, _largest(nudged, own, compared & np.isfinite(nudged)))
    half_the_digits = max(_half(dtype), _half(actual.dtype.name)) if is_float(actual.dtype) else 0
    detail = f"off by {error:.3g} where eager is off by {eager_error:.3g}"
    if error <= half_the_digits * size:
        return found
    if error > _TIMES_EAGER * rounding:
        if is_float(actual.dtype) and error <= _TIMES_EAGER * FORMATS["float32"].u * size:
            doubt = doubt or "ONNX holds an attribute such as an epsilon in float32"
        return _differs(found, detail, doubt)
    if _TIMES_EAGER * rounding >= size:  # An output of all zeros would pass too.
        return _differs(found, detail, doubt or "eager itself is too unsteady here to tell")
    return found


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
