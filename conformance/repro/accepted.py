"""What the judge accepts for one output, as plain arrays that a script can hold."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from conformance.core.dtypes import rounded, widened
from conformance.core.outcome import Outcome
from conformance.judging.judge import Truth, Verdict, judge
from reference.numerics import Array, Bounded
from reference.shared.suppression import Kept

_MOST_CANDIDATES = 4096
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True)
class Band:
    """An element is right if it lies within `bound` of `value`, or is the same NaN or infinity."""

    value: Array
    bound: Array


@np.errstate(all="ignore")
def bands(truth: Truth, output: int, at: Array | None) -> list[Band]:
    """The true answer, then each other one that admits more. `at` holds flat indices."""
    shape = np.shape(truth.answers[output].value)

    def picked(array: Array) -> Array:
        whole = np.broadcast_to(array, shape)
        return whole if at is None else whole.ravel()[at]

    found: list[Band] = []
    for each in _every_band(truth, output):
        band = Band(picked(each.value), picked(each.bound))
        if not np.any([_covers(earlier, band) for earlier in found], axis=0).all() or not found:
            found.append(band)
    return found


def selections(truth: Truth, output: int) -> list[Array] | None:
    """Every right answer of a suppression op, or None if there are too many candidates to try."""
    if not isinstance(truth.answers[output], Kept):
        return None
    candidates = list(itertools.islice(_candidates(truth, output), _MOST_CANDIDATES + 1))
    if len(candidates) > _MOST_CANDIDATES:
        return None
    first = truth.answers[output].value
    right = [first, *(c for c in candidates if not _judged(truth, output, c).divergences)]
    return list({tuple(each.tolist()): each for each in right}.values())


def _every_band(truth: Truth, output: int) -> Iterator[Band]:
    answers = [
        each
        for answer in (truth.answers[output], *truth.flushed[output : output + 1])
        if isinstance(answer, Bounded)
        for each in (answer, *answer.alternatives())
    ]
    yield (true := _in_float64(answers[0]))
    yield from map(_in_float64, answers[1:])
    if truth.answers[output].value.dtype.kind != "f":
        return
    for special in (np.nan, np.inf, -np.inf):
        verdict = _judged(truth, output, np.full(true.value.shape, special))
        conforms = verdict.measured[output].conforms
        yield Band(np.where(conforms, special, true.value), np.where(conforms, 0, true.bound))


def _in_float64(answer: Bounded) -> Band:
    """The reference may work in a wider type. The bound takes up what rounding its value moves."""
    exact = np.asarray(answer.value, np.longdouble)
    finite = np.isfinite(exact)
    value = np.where(finite, np.clip(exact, -_LARGEST, _LARGEST), exact).astype(np.float64)
    moved = np.abs(exact - value) * np.where(np.abs(exact) > _LARGEST, -1, 1)
    wide = np.where(finite, np.fmin(answer.bound + moved, _LARGEST), 0)
    bound = wide.astype(np.float64)
    return Band(value, np.where(bound < wide, np.nextafter(bound, np.inf), bound))


def _covers(band: Band, other: Band) -> Array:
    inside = np.abs(other.value - band.value) + other.bound <= band.bound
    same = (other.value == band.value) | (np.isnan(other.value) & np.isnan(band.value))
    return inside | (same & ~np.isfinite(band.value))


def _judged(truth: Truth, output: int, result: Array) -> Verdict:
    """The verdict on this result, beside true values for the other outputs."""
    results = [result if i == output else a.value for i, a in enumerate(truth.answers)]
    typed = (rounded(each, truth.dtype(i).name) for i, each in enumerate(results))
    return judge(truth, Outcome(tuple(typed)))


def _candidates(truth: Truth, output: int) -> Iterator[Array]:
    scores = widened(truth.case.inputs["scores"])
    if truth.answers[output].value.dtype.kind == "f":  # The scores, with 0 for a dropped box.
        for kept in itertools.product((True, False), repeat=len(scores)):
            yield np.where(kept, scores, 0)
        return
    # Indices come by falling score. Shorter lists first, so that the cap stops this early.
    lists: list[list[int]] = [[]]
    for kept_so_far in lists:
        yield np.array(kept_so_far, np.int64)
        free = np.flatnonzero(scores <= scores[kept_so_far].min(initial=np.inf)).tolist()
        if len(lists) <= _MOST_CANDIDATES:
            lists += [[*kept_so_far, box] for box in free if box not in kept_so_far]
