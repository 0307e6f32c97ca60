"""Judges what a backend did with a case against what the reference accepts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from conformance.core.case import Case
from conformance.core.dtypes import is_float, numpy_dtype, widened
from conformance.core.outcome import POISON, Outcome
from conformance.judging.sharpness import beyond_rounding, could_be_inaccurate, is_weak
from reference.numerics import Answer, Array, Bounded, Discrete, Precision
from reference.numerics.quick import every, highest, record, some
from reference.numerics.summation import SIGMAS

SYMPTOMS = {
    "value": "a value is outside its bound",
    "inaccurate": "the error is inside the worst case, but far beyond what honest rounding gives",
    "nan": "NaN where the answer is not NaN",
    "inf": "an infinity where the answer is finite, NaN or of the other sign",
    "finite": "a finite value where the answer is NaN or infinite",
    "unwritten": "an output element was never written",
    "selection": "a discrete result is not among the right answers",
    "shape": "the wrong shape, or the wrong number of outputs",
    "dtype": "the wrong dtype",
    "mutation": "an input was changed",
    "invalid": "an exporter or a pass gives a model that is not valid ONNX",
    "interface": "a pass changed the model's inputs or outputs",
    "exception": "an exception",
    "crash": "the process died",
    "timeout": "no answer in time",
    "memory": "runaway allocation",
}


@dataclass(frozen=True)
class Divergence:
    """`mask` marks the elements at fault, where the symptom is one of elements.

    An inaccurate result comes with the error that is `likely` at each element.
    """

    symptom: str
    detail: str = ""
    output: int = 0
    mask: Array | None = None
    likely: Array | None = None


@record
class Measured:
    """One real output's errors, each beside the right answer nearest to it."""

    error: Array
    value: Array
    bound: Array
    conforms: Array


@dataclass(frozen=True)
class Verdict:
    divergences: tuple[Divergence, ...]
    measured: dict[int, Measured]


@record
class Truth:
    """The reference's answers to a case, worked out once for every backend."""

    case: Case
    precision: Precision
    answers: tuple[Answer, ...]
    # The ledger keeps here what its models of faulty kernels make of the case.
    modelled: dict[tuple[str, ...], "Truth | None"] = field(default_factory=dict)
    # What to call the outputs for which a number would say too little.
    names: Mapping[int, str] = field(default_factory=dict)

    @staticmethod
    def of(case: Case, precision: Precision | None = None) -> "Truth":
        precision = replace(precision or Precision.of(case.dtype), long_sums=[])
        return Truth(case, precision, case.answers(precision))

    @staticmethod
    def under(declared: str, case: Case) -> "Truth":
        precision = Precision.of(case.dtype, declared)
        return Truth(case, precision, case.answers(precision))

    @cached_property
    def is_weak(self) -> bool:
        """Whether an output's bound is mostly too wide to reject much, so that a pass says little."""
        return self.admits(1)

    @np.errstate(invalid="ignore", over="ignore")  # An exact op may pass a signalling NaN on.
    def admits(self, share: float) -> bool:
        """Whether most elements of an output may be off by this share of their true values."""
        floor = 4 * self.precision.tiny  # Below it, a true value is as good as 0.
        return any(
            isinstance(answer, Bounded)
            and is_weak(answer, self.limits[output], floor, share)
            and is_weak(answer, self.likely_limit(output), floor, share)
            for output, answer in enumerate(self.answers)
        )

    @cached_property
    def _likely_answers(self) -> tuple[Answer, ...]:
        if not self.precision.long_sums:
            return self.answers
        return self.case.answers(replace(self.precision, likely=True, long_sums=[]))

    def likely_limit(self, output: int) -> Array:
        """Like its limit, for what honest rounding gives."""
        answer = self.answers[output]
        assert isinstance(answer, Bounded)
        if answer.likely is not None:
            return np.minimum(self.limits[output], SIGMAS * answer.likely)  # type: ignore[arg-type]
        answer = self._likely_answers[output]
        assert isinstance(answer, Bounded)
        return _limit(answer)

    @cached_property
    def flushed(self) -> tuple[Answer, ...]:
        """The answers if subnormal inputs are read as zero; empty if there are none."""
        changed = {}
        for name, array in self.case.inputs.items():
            size = np.abs(widened(array))
            if some(small := (size < _flushed_below(array.dtype)) & (size > 0)):
                changed[name] = np.where(small, np.zeros_like(array), array)
        try:
            return self.case.with_inputs(**changed).answers(self.precision) if changed else ()
        except ValueError:
            return ()

    @cached_property
    def limits(self) -> tuple[Array | None, ...]:
        return tuple(_limit(a) if isinstance(a, Bounded) else None for a in self.answers)

    def dtype(self, output: int) -> np.dtype[Any]:
        answer = self.answers[output]
        if answer.dtype:
            return numpy_dtype(answer.dtype)
        found = answer.value.dtype
        return numpy_dtype(self.case.dtype) if found.kind == "f" else found


@cache
def _flushed_below(dtype: np.dtype[Any]) -> float:
    return Precision.of(dtype.name).flush


def judge(truth: Truth, outcome: Outcome, sharp: bool = True) -> Verdict:
    """Unless `sharp`, any result within the worst case conforms."""
    if outcome.fault:
        return Verdict((Divergence(outcome.fault, outcome.message),), {})
    found = [Divergence("mutation", f"{name} was changed") for name in outcome.changed]
    if len(outcome.outputs) != len(truth.answers):
        detail = f"{len(outcome.outputs)} outputs instead of {len(truth.answers)}"
        return Verdict((*found, Divergence("shape", detail)), {})
    measured = {}
    for output, (answer, actual) in enumerate(zip(truth.answers, outcome.outputs, strict=True)):
        if actual.dtype != truth.dtype(output):
            found.append(
                Divergence("dtype", f"{actual.dtype} instead of {truth.dtype(output)}", output)
            )
        is_label = isinstance(answer, Discrete) and answer.value.dtype.hasobject
        if not (is_float(actual.dtype) or actual.dtype.kind in "iub" or is_label):
            continue
        if isinstance(answer, Discrete):
            found += _discrete(truth, output, answer, actual)
        elif actual.shape != np.shape(answer.value):
            detail = f"shape {actual.shape} instead of {np.shape(answer.value)}"
            found.append(Divergence("shape", detail, output))
        else:
            measured[output] = errors = _measured(truth, output, answer, actual)
            if not every(errors.conforms):
                found += _symptoms(errors, output, actual)
            elif sharp and (inaccurate := _inaccurate(truth, output, answer, errors)):
                found.append(inaccurate)
                measured[output] = replace(errors, conforms=~np.asarray(inaccurate.mask))
    return Verdict(tuple(found or _mismatches(truth, outcome)), measured)


def _mismatches(truth: Truth, outcome: Outcome) -> Iterator[Divergence]:
    for output, answer in enumerate(truth.answers):
        if answer.mismatch and (why := answer.mismatch([*map(widened, outcome.outputs)])):
            yield Divergence("selection", why, output)


@np.errstate(all="ignore")
def _inaccurate(truth: Truth, output: int, answer: Bounded, errors: Measured) -> Divergence | None:
    """Another right answer, where the result took one, has no likely error to be held to."""
    if answer.likely is not None:
        likely = answer.likely
    elif could_be_inaccurate(errors.error, errors.bound, truth.precision.long_sums):
        likely = truth.likely_limit(output) / SIGMAS
    else:
        return None
    if errors.value is not answer.value:
        likely = np.where(errors.value == answer.value, likely, np.inf)
    mask = beyond_rounding(errors.error, likely, answer.draws, answer.is_sampled)
    return None if mask is None else Divergence("inaccurate", "", output, mask, likely)


def _discrete(truth: Truth, output: int, answer: Discrete, actual: Array) -> Iterator[Divergence]:
    if actual.ndim != answer.value.ndim:
        yield Divergence("shape", f"{actual.ndim} axes instead of {answer.value.ndim}", output)
        return
    with np.errstate(all="ignore"):
        result = widened(actual).astype(answer.value.dtype)
    if np.array_equal(result, answer.value) or (objection := answer.objection(result)) is None:
        return
    others = truth.flushed[output : output + 1]
    if not any(isinstance(other, Discrete) and not other.objection(result) for other in others):
        yield Divergence("selection", objection, output)


def _measured(truth: Truth, output: int, answer: Bounded, actual: Array) -> Measured:
    with np.errstate(all="ignore"):
        result = actual if actual.dtype.kind == "f" else widened(actual)
        if not _are_whole(result, answer.value):
            result = result.astype(truth.precision.work)
        best = _compared(answer, truth.limits[output], result, truth.precision)
        if every(best.conforms):
            return best
        for other in _other_answers(truth, output, answer):
            new = _compared(other, _limit(other), result, truth.precision)
            better = new.conforms & ~best.conforms
            fields = zip(vars(new).values(), vars(best).values(), strict=True)
            best = Measured(*(np.where(better, *pair) for pair in fields))
            if every(best.conforms):
                break
    return best


def _other_answers(truth: Truth, output: int, answer: Bounded) -> Iterator[Bounded]:
    yield from answer.alternatives()
    for other in truth.flushed[output : output + 1]:
        if isinstance(other, Bounded):
            yield other
            yield from other.alternatives()


def _limit(answer: Bounded) -> Array:
    """The bound as a finite number, and negative where the value is not finite."""
    largest = np.finfo(np.result_type(answer.bound, np.float64)).max
    bound, finite = answer.bound, np.isfinite(answer.value)
    if np.shape(bound) == finite.shape and every(finite) and highest(bound) <= largest:
        return np.asarray(bound, largest.dtype)
    return np.where(finite, np.fmin(bound, largest), -1.0)


def _are_whole(*arrays: Array) -> bool:
    return all(array.dtype.kind in "iub" for array in arrays)


def _distance(result: Array, value: Array) -> Array:
    """Whole numbers are subtracted as such, since float64 loses their last digits past 2⁵³."""
    if not _are_whole(result, value):
        return np.abs(result - value)
    first, second = result.astype(np.uint64), value.astype(np.uint64)  # Differences wrap back.
    return np.where(result > value, first - second, second - first).astype(np.float64)


def _compared(answer: Bounded, limit: Any, result: Array, precision: Precision) -> Measured:
    value = answer.value
    error = _distance(result, value)
    conforms = error <= limit
    if answer.ends:
        conforms &= (answer.ends[0] <= result) & (result <= answer.ends[1])
    found = Measured(error, value, limit, conforms)
    if every(found.conforms) or every(np.isfinite(result)):
        return found
    nan, number = np.isnan(result), ~np.isnan(value)
    rounds_to_inf = np.isinf(result) & (
        np.sign(result) * value + limit >= precision.storage.largest
    )
    ieee = (nan & answer.indeterminate) | (~np.isfinite(result) & answer.overflows)
    special = (result == value) | np.where(number, rounds_to_inf | ieee, nan)
    return replace(found, conforms=found.conforms | special)


def _symptoms(errors: Measured, output: int, actual: Array) -> Iterator[Divergence]:
    result, left = widened(actual), ~errors.conforms
    poison = np.full(actual.itemsize, POISON, np.uint8).view(actual.dtype)[0]
    tests = {
        "unwritten": (actual == poison) & (actual.itemsize > 1),
        "nan": np.isnan(result),
        "inf": np.isinf(result),
        "finite": ~np.isfinite(errors.value),
        "value": True,
    }
    for symptom, test in tests.items():
        if some(mask := np.asarray(left & test)):
            yield Divergence(symptom, output=output, mask=mask)
            left = left & ~mask
