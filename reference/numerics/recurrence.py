"""A state that is carried through many steps.

A bound that is carried along with it grows far faster than any real error. So each step's own error is
derived from an exact state, and how those errors travel is measured: the recurrence is run again with
every state shaken by its own likely error. One more derived step, from a state with the errors so
measured, then sees the thresholds and corners that those runs may have missed.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from reference.numerics.named import unknown
from reference.numerics.precision import Array, Precision
from reference.numerics.quick import in_shape, some
from reference.numerics.summation import FEW, SIGMAS
from reference.numerics.tracked import Tracked, finite, joined

Parts: TypeAlias = Sequence[Tracked]  # Matrices with a row for each sequence.
Weights: TypeAlias = Mapping[str, Tracked]

_BLOCK = 1 << 16  # Elements of a state that are worked on at once.
_GAIN = 4.0  # Runs are shaken this much harder, so that they cross the corners that are near.
_FAINTEST = 2.0**-32  # Nor more faintly than this, since they are in float64.
# An error is a function of what is computed, so a state that stays or repeats errs alike each time. In
# each run its sign is therefore a wave over a value's mantissa, with one of these frequencies. The errors
# of functions lean one way, or follow the value's sign. Those of sums change with every digit.
_LEANING = np.array([0, 0.4, 0, 0, 0.4, 3.1])
_SCATTERED = np.array([47.3, 1e3 / 3, 47.3, 1e4 / 3, 1e6 / 7, 1e7 / 11])
_SHARED_PHASES = (0.25, 0.0)  # In the first runs of each kind, equal units err alike.


@dataclass(frozen=True)
class Recurrence:
    """`feed` works out all that does not depend on the state, and `step` takes that and the state to
    the next state. Both treat each row by itself. With weights that are `values_only`, a step's sums
    make no error.
    """

    feed: Callable[[Tracked, Weights], Parts]
    step: Callable[[Parts, Parts, Weights], Parts]
    weights: Weights

    def unrolled(self, x: Tracked, start: Parts) -> Parts:
        """Each part of the state after each step. x is `(steps, rows, features)`, with at least one step.

        Once a row's errors near its size, as in chaos, nothing is known of its later states.
        """
        return [joined(each, np.concatenate) for each in zip(*self._blocks(x, start), strict=True)]

    def _blocks(self, x: Tracked, start: Parts) -> Iterator[Parts]:
        p, length = x.p, max(_BLOCK // max(start[0].value.size, 1), 1)
        plain = self._without_errors(p, p.work)
        runs = None if p.values_only else _ShakenRuns(self._without_errors(p, np.float64), start)
        is_lost = np.zeros((1, x.shape[1]), bool)
        for at in range(0, x.shape[0], length):
            block = x[at : at + length]
            fed = self.feed(_flat(block), self.weights)
            values = plain.states(_by_step(fed, block), [each.value for each in start])
            found: Parts = [Tracked(each, p) for each in values]
            if not runs:
                start = [each[-1] for each in found]
                yield found
                continue
            own = self._each_from(fed, _exact(start), found, self.weights)
            leaning = own
            if x.shape[0] > FEW and self._scatters(own):
                leaning = self._each_from(_exact(fed), _exact(start), found, plain.weights)
            found = self._widened(fed, start, own, runs.spreads(_by_step(fed, block), leaning, own))
            start = [each[-1] for each in found]
            lost = np.logical_or.accumulate(np.concatenate([is_lost, _lost(found)]))
            is_lost = lost[-1:]
            yield [unknown(each, lost[:-1, :, None]) for each in found]

    def _scatters(self, own: Parts) -> bool:
        """Whether the errors of its sums are new at each step. Those of a weight stay, and a sum of
        terms that are alike drifts.
        """
        return all(w.is_exact for w in self.weights.values()) and all(x.draws > 1 for x in own)

    def _widened(self, fed: Parts, start: Parts, own: Parts, spreads: Sequence[Array]) -> Parts:
        """By what each step inherits: as measured, or as derived from what was measured before it."""
        measured = [_inheriting(*pair) for pair in zip(own, spreads, strict=True)]
        again = self._each_from(fed, start, measured, self.weights)
        return [
            _inheriting(first, np.maximum(spread, _excess(second.likely, first.likely)))
            for first, spread, second in zip(own, spreads, again, strict=True)
        ]

    def _each_from(self, fed: Parts, start: Parts, states: Parts, weights: Weights) -> Parts:
        """All the steps at once, each from the state before it."""
        before = [
            _flat(joined((first[None], later[:-1]), np.concatenate))
            for first, later in zip(start, states, strict=True)
        ]
        # A state that decays may stop at a subnormal number, however small the true one gets.
        found = [x.within(x.p.tiny * (x.value != 0), 1) for x in self.step(fed, before, weights)]
        return [a.reshape(*b.shape).but(value=b.value) for a, b in zip(found, states, strict=True)]

    def _without_errors(self, p: Precision, work: type[np.floating]) -> "_Plain":
        plain = replace(p, values_only=True, work=work)
        weights = {name: Tracked.exact(plain, each.value) for name, each in self.weights.items()}
        return _Plain(self.step, weights, plain)


@dataclass(frozen=True)
class _Plain:
    """The step on values alone."""

    step: Callable[[Parts, Parts, Weights], Parts]
    weights: Weights
    p: Precision

    def next(self, fed: Sequence[Array], state: Sequence[Array]) -> list[Array]:
        given, before = ([Tracked.exact(self.p, x) for x in parts] for parts in (fed, state))
        return [each.value for each in self.step(given, before, self.weights)]

    def states(self, fed: Iterator[Sequence[Array]], state: Sequence[Array]) -> list[Array]:
        every = [state := self.next(each, state) for each in fed]
        return [np.stack(part) for part in zip(*every, strict=True)]


class _ShakenRuns:
    """They go on from one block of steps to the next, side by side as further rows."""

    def __init__(self, plain: _Plain, start: Parts) -> None:
        self._plain, self._gain = plain, max(_GAIN, _FAINTEST / start[0].p.u)
        shape = (len(start), 2, len(_LEANING), 1, start[0].shape[-1])
        self._phases = np.random.default_rng(0).random(shape)
        self._phases[:, :, : len(_SHARED_PHASES)] = np.reshape(_SHARED_PHASES, (-1, 1, 1))
        self._state = [a.value + b for a, b in zip(start, self._shakes(start, start), strict=True)]

    def spreads(self, fed: Iterator[Sequence[Array]], leaning: Parts, own: Parts) -> list[Array]:
        """How far the errors of earlier steps move each state, in the run that they move most."""
        shakes = list(self._shakes(leaning, own))
        reached = [np.empty_like(each) for each in shakes]
        for at, parts in enumerate(fed):
            rows = [np.concatenate([each] * len(self._state[0])) for each in parts]
            state = self._plain.next(rows, [np.concatenate(each) for each in self._state])
            for part, values in zip(reached, state, strict=True):
                part[at] = values.reshape(part.shape[1:])
            self._state = [a[at] + b[at] for a, b in zip(reached, shakes, strict=True)]
        return [_farthest(each) / self._gain for each in reached]

    def _shakes(self, leaning: Parts, own: Parts) -> Iterator[Array]:
        """With an axis of runs before the last two. The first run is not shaken. The sums take the
        first part of the state, so their errors repeat when that does.
        """
        for lean, whole, phases in zip(leaning, own, self._phases, strict=True):
            slow = self._waves(lean, lean.value, _LEANING, phases[0])
            fast = self._waves(whole, own[0].value, _SCATTERED, phases[1])
            yield np.concatenate([np.zeros_like(slow[..., :1, :, :]), slow, fast], -3)

    def _waves(self, errors: Tracked, over: Array, frequencies: Array, phases: Array) -> Array:
        size = in_shape(finite(np.asarray(self._gain * errors.likely, np.float64)), errors.shape)
        mantissa = np.frexp(finite(over.astype(np.float64)))[0]
        turns = frequencies[:, None, None] * mantissa[..., None, :, :] + phases
        return np.copysign(size[..., None, :, :], 0.5 - (turns - np.floor(turns)))


def _farthest(runs: Array) -> Array:
    calm = runs[:, :1]
    gaps = np.abs(runs - calm)
    if some(odd := np.isnan(gaps)):
        is_same = (runs == calm) | (np.isnan(runs) & np.isnan(calm))
        gaps[odd] = np.where(is_same[odd], 0, np.inf)
    return gaps.max(1)


def _excess(total: Array, own: Array) -> Array:
    return np.where(np.isinf(own), 0, total - own)


def _inheriting(own: Tracked, spread: Array) -> Tracked:
    """All elements may err along one direction, so they count as a single draw."""
    return own.within(SIGMAS * spread, 1 / SIGMAS).but(draws=1)


def _lost(states: Parts) -> Array:
    """By step and row. Errors of half a state's size no longer travel as small ones do. Beside small
    values, that size is the row's largest, up to the 1 at which activations bend.
    """
    found = np.asarray(False)
    for part in states:
        least = math.sqrt(part.p.u_acc)
        usual = np.clip(part.size.max((0, 2), keepdims=True, initial=0), least, 1)
        is_near = ~(2 * part.reach <= np.maximum(part.size, usual)) | np.isinf(part.likely)
        found = found | is_near.any(-1)
    return found


def _exact(parts: Parts) -> Parts:
    return [Tracked(each.value, each.p) for each in parts]


def _flat(x: Tracked) -> Tracked:
    return x.reshape(x.shape[0] * x.shape[1], x.shape[2])


def _by_step(fed: Parts, like: Tracked) -> Iterator[Sequence[Array]]:
    return zip(*(each.value.reshape(*like.shape[:2], each.shape[-1]) for each in fed), strict=True)
