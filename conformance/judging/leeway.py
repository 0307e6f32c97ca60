"""The answers that are accepted beside the true one, each with its reason."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from conformance.judging.judge import Truth
from reference.numerics import Array, Bounded

_FLUSHED = "a kernel may read a subnormal input as 0"


@dataclass(frozen=True)
class Leeway:
    """At `count` elements of an output, of which `at` is the first, `values` are accepted too."""

    output: int
    at: tuple[int, ...]
    count: int
    values: tuple[float, ...]
    reason: str


@np.errstate(all="ignore")
def leeways(truth: Truth, output: int) -> list[Leeway]:
    answer = truth.answers[output]
    if not isinstance(answer, Bounded):
        return []
    shape, found = np.shape(answer.value), {}
    for mask, values, reason in _candidates(truth, output, answer):
        if count := np.count_nonzero(mask := np.broadcast_to(mask, shape)):
            at = tuple(map(int, np.unravel_index(np.argmax(mask), shape)))
            shown = tuple(float(np.broadcast_to(each, shape)[at]) for each in values)
            found[at, repr(shown)] = Leeway(output, at, int(count), shown, reason)
    return list(found.values())


def _candidates(
    truth: Truth, output: int, answer: Bounded
) -> Iterator[tuple[Array, Iterable[Array | float], str]]:
    value, number = answer.value, ~np.isnan(answer.value)
    yield number & answer.indeterminate, [np.nan], "the formula is indeterminate there, as 0·inf is"
    yield number & answer.overflows, [np.nan, np.inf, -np.inf], "a step of the formula can overflow"
    if value.dtype.kind == "f":
        past = np.isfinite(value) & (
            np.abs(value) + answer.bound >= truth.precision.storage.largest
        )
        yield past, [np.copysign(np.inf, value)], "the value can round past the dtype's range"
    others = [(other, answer.leeway) for other in answer.alternatives()]
    others += [(a, _FLUSHED) for a in truth.flushed[output : output + 1] if isinstance(a, Bounded)]
    for other, reason in others:
        same = (other.value == value) | (np.isnan(other.value) & ~number)
        near = np.isfinite(value) & (np.abs(1.0 * other.value - value) <= answer.bound)
        yield ~(same | near), [other.value], reason
