"""How errors travel through a deep formula, measured on copies of each array that every step shakes.

Errors that are carried step by step grow far faster than real ones. So a step's own error is derived from
exact operands, and is added to each of a few runs as noise. One more run, the last, really rounds each
result. It shows what noise would average away: equal values that round alike, a constant that is off, and
small terms that a long loop loses.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from reference.numerics.answers import Bounded
from reference.numerics.precision import Array
from reference.numerics.quick import every, some
from reference.numerics.summation import SIGMAS
from reference.numerics.tracked import Tracked, finite

SHAKEN_RUNS = 12
# A spread that comes from so few runs may be half of the true one, by luck.
SAMPLED_SIGMAS = 2 * SIGMAS
# Of a step's error, for a factor and for a term that all elements share, as they do a row's sum.
_SHARED = 1 / 4
_EVEN = math.sqrt(3)  # Noise that is even between ± this has a deviation of 1.


def spread(value: Array, runs: Sequence[Array]) -> Array:
    """The likely error. It is infinite where a run is NaN or infinite and the value is not the same."""
    *shaken, rounded = (_deviation(value, run) for run in runs)
    return np.maximum(_root_mean_square(shaken), np.abs(rounded))


def _deviation(value: Array, run: Array) -> Array:
    if every(usual := np.isfinite(found := np.asarray(run - value))):
        return found
    is_same = (run == value) | (np.isnan(run) & np.isnan(value))
    return np.where(usual, found, np.where(is_same, 0, np.inf))


def _root_mean_square(deviations: Sequence[Array]) -> Array:
    return np.sqrt(sum(np.square(each) for each in deviations) / len(deviations))


def with_spread(x: Tracked, runs: Sequence[Array]) -> Tracked:
    """With the errors that its runs show, beside those that it holds itself."""
    if not some(likely := spread(x.value, runs)):
        return x
    found = x.within(SAMPLED_SIGMAS * likely, 1 / SAMPLED_SIGMAS)
    return found.but(addends=None)


def shaken(
    own: Tracked,
    least: Array | float,
    runs: Sequence[Array],
    rng: np.random.Generator,
    only_rounds: bool = False,
) -> list[Array]:
    """Each run with a step's `own` error, or with the `least` if that is more. Where a step
    `only_rounds` its result to 16 bits, elements share a term only as far as they are equal.
    """
    size = finite(np.fmax(np.where(np.isinf(own.likely), own.radius, own.likely), least))
    if not some(size := np.where(np.isfinite(own.value), size, 0)):
        return list(runs)
    signs, found = np.sign(own.value).astype(np.float32), []
    # Sums that are alike err alike, and may do so again at each step.
    lean = 1 / math.sqrt(own.draws)
    shares = _SHARED, _alike(own) if only_rounds and own.p.u > own.p.u_acc else _SHARED
    for number, run in enumerate(runs):
        factor, term = map(float, shares * rng.uniform(-_EVEN, _EVEN, 2))
        noise = rng.random(own.shape, np.float32)
        noise *= 2 * _EVEN
        noise += term - _EVEN
        noise += (factor + (-1) ** number * lean) * signs
        found.append(np.asarray(run + size * noise))
    return found


def _alike(x: Tracked) -> float:
    """The share of their errors that is left in a mean of its elements, along the worst axis: the root
    of the chance that two near neighbours are equal, on the scale of a rounding.
    """
    chance = 0.0
    for axis, gap in itertools.product(range(len(x.shape)), (1, 2, 3)):
        if x.shape[axis] > gap:
            rows = np.moveaxis(x.value, axis, 0)
            are_equal = np.abs(rows[gap:] - rows[:-gap]) < x.p.u * np.abs(rows[gap:]) / 16
            chance = max(chance, float(are_equal.mean()))
    return min(math.sqrt(chance), _SHARED)


def unseen(passed_on: Array, value: Array, runs: Sequence[Array]) -> Array:
    """What the runs have missed of the error that a rule has `passed_on`: a corner or a tie that is near,
    but that none of them crossed. Where there is none, a rule gives less than twice what they show.
    """
    return np.fmax(passed_on / 2 - spread(value, runs), 0)


def near_ties(logits: Tracked, axis: tuple[int, ...]) -> tuple[Array, Array]:
    """What a softmax, and the logarithm of its sum, may gain beyond the first order of its logits' errors."""
    top = finite(logits.value.max(axis, keepdims=True, initial=-np.inf))
    logs = logits.value - top
    logs = logs - np.log(np.exp(logs).sum(axis, keepdims=True))
    weights, reach = np.exp(logs), logits.reach
    rise = reach + finite(weights * reach).sum(axis, keepdims=True)
    raised = 1 / (1 + np.exp(np.log1p(-weights) - logs - rise))
    gain = finite(np.fmax(raised - weights - 2 * weights * (1 - weights) * rise, 0))
    # What the others gain, the largest loses.
    moved = np.maximum(gain, weights * np.minimum(gain.sum(axis, keepdims=True), 1))
    return moved / SIGMAS, finite(gain * reach).sum(axis, keepdims=True) / SIGMAS


def sampled(answer: Bounded, runs: Sequence[Array]) -> Bounded:
    """`answer` has the spread of these runs. Its draws are those that they show."""
    assert answer.likely is not None
    *shaken, rounded = (
        finite(_deviation(answer.value, run) / answer.likely).ravel() for run in runs
    )
    rows = np.array(shaken, np.float64)
    products = rows @ rows.T
    # Of m independent errors, the products of two runs are 1/√m of that of one run with itself.
    between = np.mean(products[np.triu_indices(len(rows), 1)] ** 2)
    draws = np.mean(products.diagonal()) ** 2 / between if between else 1
    drifts = np.count_nonzero(np.abs(rounded) > 3 * _root_mean_square(shaken)) > rounded.size / 20
    # As for an element, the estimate may be too good by luck.
    return replace(answer, draws=(1 if drifts else max(float(draws), 1)) / 2, is_sampled=True)
