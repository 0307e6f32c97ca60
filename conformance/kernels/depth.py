"""When a formula is deep enough for sampling to pay, and which of its two answers is kept."""

import bisect
from dataclasses import replace

import numpy as np

from conformance.core.dtypes import is_float, rounded
from conformance.core.outcome import Outcome
from conformance.frontends.aten.evaluation import Course, Evaluation
from conformance.judging.judge import Truth, judge
from conformance.judging.sharpness import is_weak, most_rms
from reference.numerics import FORMATS, Answer, Array, Bounded, Precision
from reference.numerics.summation import SIGMAS

_DEEP_STEPS, _VERY_DEEP_STEPS = 10, 24
# A bound is wide if most elements may be off by half. In a very deep formula, it is if they may be off
# by so many roundings, or by this share in 16 bits.
_WIDE_ROUNDINGS, _WIDE_SHARE = 1024, 1 / 32
_WIDE_IN_16_BITS = 1 / 16  # At any depth, for an error that all elements share.
_OPEN_ONE_IN = 32  # Of whole numbers, a few are always near a tie.
_SLOWDOWN = 4  # Of a sampled evaluation.
_SHARES = [float(f"{digit}e{power}") for power in range(-16, 0) for digit in (1, 2, 5)]


def is_deep(course: Course) -> bool:
    return course.steps >= _DEEP_STEPS


@np.errstate(all="ignore")
def is_wide(carried: Evaluation, course: Course, precision: Precision) -> bool:
    """Whether sampling would pay. In 16 bits, one step that takes rounded values may be enough."""
    in_16_bits = precision.u > precision.u_acc and course.steps > 0

    def is_so(answer: Bounded) -> bool:
        if answer.dtype not in FORMATS:
            is_open = _OPEN_ONE_IN * np.count_nonzero(answer.bound) > answer.value.size
            return is_deep(course) and bool(is_open)
        floor = 4 * precision.tiny
        if in_16_bits and is_weak(answer, _shared_limit(answer), floor, _WIDE_IN_16_BITS):
            return True
        share = min(_WIDE_ROUNDINGS * FORMATS[answer.dtype].u, _WIDE_SHARE)
        share = share if course.steps >= _VERY_DEEP_STEPS else 1 / 2
        return is_deep(course) and is_weak(answer, _limit(answer), floor, share)

    answers = [each for each in carried.answers if isinstance(each, Bounded)]
    return (in_16_bits or is_deep(course)) and any(map(is_so, answers))


def _limit(answer: Bounded, deviations: float = SIGMAS) -> Array:
    if answer.likely is None:
        return answer.bound
    return np.fmin(answer.bound, deviations * answer.likely)


def _shared_limit(answer: Bounded) -> Array:
    """How far off all elements may be together."""
    return _limit(answer, most_rms(answer.draws, answer.value.size))


def sharper(carried: Evaluation, sampled: Evaluation) -> Evaluation:
    """For each output, the answer whose bound is the narrower on more elements."""
    work = carried.work + _SLOWDOWN * sampled.work
    # A formula with a state of its own may not do the same twice.
    if [*map(_outline, carried.answers)] != [*map(_outline, sampled.answers)]:
        return replace(carried, work=work)
    return replace(
        carried, answers=tuple(map(_sharper, carried.answers, sampled.answers)), work=work
    )


def _outline(answer: Answer) -> tuple[tuple[int, ...], str]:
    return np.shape(answer.value), answer.dtype


@np.errstate(all="ignore")
def _sharper(carried: Answer, sampled: Answer) -> Answer:
    if not (isinstance(carried, Bounded) and isinstance(sampled, Bounded)):
        return carried
    first, second = _limit(carried), _limit(sampled)
    return (
        sampled if np.count_nonzero(second < first) > np.count_nonzero(first < second) else carried
    )


@np.errstate(all="ignore")
def smallest_error_caught(truth: Truth, output: int) -> float | None:
    """The least of 1, 2 and 5 in each decade by which the true output, scaled, no longer conforms."""
    answer, dtype = truth.answers[output], truth.dtype(output)
    if not is_float(dtype):
        return None
    alone = Truth(truth.case, truth.precision, (answer,))

    def is_caught(share: float) -> bool:
        off = rounded(answer.value * (1 + share), dtype.name)
        return bool(judge(alone, Outcome((off,))).divergences)

    at = bisect.bisect_left(_SHARES, True, key=is_caught)
    return _SHARES[at] if at < len(_SHARES) else None
