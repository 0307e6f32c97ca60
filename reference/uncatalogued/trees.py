"""Ensembles of decision trees, and the class that scores choose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference.numerics import Array, Discrete, Tracked, domain
from reference.numerics.arithmetic import add
from reference.numerics.functions import sigmoid
from reference.numerics.sums import total
from reference.numerics.tracked import joined

# By ONNX's numbers. One more tests membership.
_TESTS = (np.less_equal, np.less, np.greater_equal, np.greater, np.equal, np.not_equal)
MEMBER = len(_TESTS)
_MOST_VOTES = 1 << 20  # At once.


@dataclass(frozen=True)
class Forest:
    """Each array but `roots` and `votes` has an entry for each branch. A place below 0 is the leaf `~place`.

    `votes` is `(leaves, targets)`, with NaN where a leaf has none. `members` are those of each branch that
    tests membership.
    """

    roots: Array
    features: Array
    tests: Array
    thresholds: Array
    if_true: Array
    if_false: Array
    nan_is_true: Array
    votes: Array
    members: Sequence[Array] = ()

    def __post_init__(self) -> None:
        own = (self.features, self.thresholds, self.if_true, self.if_false, self.nan_is_true)
        count = len(self.tests)
        domain.require(all(len(x) == count for x in own), "its lists of nodes differ in length")
        places = np.concatenate([self.roots, self.if_true, self.if_false])
        known = (places < count) & (~places < len(self.votes))
        domain.require(len(self.roots) and known.all(), "a tree names a node that it lacks")
        domain.require(self.tests.max(initial=0) <= MEMBER, "a node has no known mode")
        sets = np.count_nonzero(self.tests == MEMBER)
        domain.require(len(self.members) == sets, f"it must have {sets} sets of members")

    def leaves(self, rows: Array) -> Array:
        """As `(rows, trees)`."""
        known = (self.features >= 0) & (self.features < rows.shape[1])
        domain.require(known.all(), f"a node reads a feature beyond the {rows.shape[1]} given")
        places = np.tile(self.roots, (len(rows), 1))
        for _ in range(len(self.tests) + 1):
            if not len((going := np.nonzero(places >= 0))[0]):
                return ~places
            at = places[going]
            holds = self._holds(at, rows[going[0], self.features[at]])
            places[going] = np.where(holds, self.if_true[at], self.if_false[at])
        raise ValueError("a tree has a cycle")

    def _holds(self, at: Array, values: Array) -> Array:
        tests, found = self.tests[at], np.zeros(len(at), bool)
        for number, test in enumerate(_TESTS):
            found |= (tests == number) & test(values, self.thresholds[at])
        for branch in np.unique(at[tests == MEMBER]):
            own = self.members[int(np.count_nonzero(self.tests[:branch] == MEMBER))]
            found[at == branch] = np.isin(values[at == branch], own)
        return np.where(np.isnan(values), self.nan_is_true[at], found)


def scores(forest: Forest, x: Tracked, aggregate: str, base: Tracked) -> Tracked:
    """As `(rows, targets)`: the sum, average, min or max of the votes, and `base`, whose precision it has."""
    domain.require(x.is_exact, "its input must be known exactly")
    p, trees = base.p, len(forest.roots)

    def of(rows: Array) -> Tracked:
        votes = forest.votes[forest.leaves(rows)].mT
        if aggregate in ("min", "max"):
            votes = (np.fmin if aggregate == "min" else np.fmax).reduce(votes, -1, keepdims=True)
        terms = Tracked.constant(p, np.where(np.isnan(votes), 0, votes))
        terms = terms if np.any(terms.radius) else Tracked(terms.value, p)
        return add(total(terms, trees if aggregate == "average" else None), base)

    step = max(_MOST_VOTES // (trees * forest.votes.shape[1]), 1)
    starts = range(0, max(x.shape[0], 1), step)
    return joined([of(x.value[at : at + step]) for at in starts], np.concatenate)


def top_class(scores: Tracked, labels: Array) -> Discrete:
    """For each row. Any class is right whose score may be the largest."""
    domain.no_nan("its scores", scores.value)
    least = (scores.value - scores.reach).max(-1, keepdims=True)
    may_win = ~(scores.value + scores.reach < least)

    def objection(given: Array) -> str | None:
        if given.shape != scores.shape[:-1]:
            return f"shape {given.shape} instead of {scores.shape[:-1]}"
        wrong = np.flatnonzero(~(may_win & (given[:, None] == labels)).any(-1))
        return f"row {wrong[0]} gets a class whose score is not the top" if len(wrong) else None

    return Discrete(labels[scores.value.argmax(-1)], objection)


def probability(logits: Tracked) -> Tracked:
    """A sigmoid. It may be taken as 1 less that of the other class, and so err as a result near 1 does."""
    return sigmoid(logits).within(logits.p.error(3, functions=1), 1 / 6)
