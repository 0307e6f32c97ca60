"""Searches for few and cheap nodes to keep in float, with which a converted model is within a limit.

Each step of the conversion is measured alone. If errors added as variances do, the steps that cost most
for the least arithmetic would go first. That gives an order, and all else is measured: how far down that
order one must go, and which of those nodes can be dropped again.
"""

import bisect
import heapq
import itertools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from conformance.model.graph.graph import Graph
from conformance.model.layers.coverage import Shapes
from conformance.model.layers.coverage import _operations as operations
from conformance.model.simulation.switching import Owners, Sample
from reports.format.grouping import grouped

# The search aims below the limit: a converter that is run again calibrates anew, and a runtime rounds.
_MARGINS = (0.9, 0.7, 0.4, 0)
_LOST = 1e3  # An error past this tells no more.
_FAN = 8
_WORTH_OF_ALL_NAMES = (
    0.25  # As a share of the arithmetic, so that a list is short as well as cheap.
)
# The trials are limited by counted work, and not by a clock, so that a list can be found again.
_MOST_WORK, _WORK_OF_A_STEP, _EXACT_IS_SLOWER = 1.5e12, 4e5, 8
_TRIALS = (200, 4000)


@dataclass
class KeepSearch:
    """`operations` are each node's. An error below `negligible` is not split up among its steps. The
    `suspected` steps are taken to lose all.
    """

    samples: Sequence[Sample]
    operations: Mapping[str, int]
    limit: float
    negligible: float
    tell: Callable[[str], None]
    suspected: Collection[Owners] = ()
    _errors: dict[tuple[int, frozenset[Owners]], float] = field(default_factory=dict)

    def shortest(self) -> tuple[frozenset[str], float]:
        """With the exact evaluation's error. There are no nodes if none bring that within the limit."""
        for margin in _MARGINS:
            target = margin * self.limit
            count = bisect.bisect_left(
                self.order[:-1], True, key=lambda k: self._is_within(k, target)
            )
            kept = self._pruned(self.order[count], target)
            self.tell(f"verifying the {len(kept)} nodes to keep")
            error = max(sample.exact_error(self.left_on(kept)) for sample in self.samples)
            if error <= self.limit:
                return kept, error
        return frozenset(), error

    def error(self, on: Iterable[Owners]) -> float:
        """On the worst inputs."""
        chosen = frozenset(on)
        return max(self._error(at, chosen) for at in range(len(self.samples)))

    def worst_sample_for(self, step: Owners) -> int:
        return max(self._worst_first, key=lambda at: self._errors.get((at, frozenset([step])), 0))

    def left_on(self, kept: Collection[str]) -> frozenset[Owners]:
        return frozenset(owners for owners in self.switches if not owners.issubset(kept))

    def share(self, nodes: Iterable[str]) -> float:
        """Of the arithmetic."""
        return sum(self.operations.get(name, 0) for name in nodes) / self._all_operations

    @cached_property
    def switches(self) -> list[Owners]:
        return [*dict.fromkeys(each for sample in self.samples for each in sample.model.switches)]

    @cached_property
    def costs(self) -> dict[Owners, float]:
        """The error that each step gives alone. Steps are measured in groups, and the group whose error
        is least explained is split first. So further inputs cost little unless they show something new.
        """
        found = {owners: _LOST * (owners in self.suspected) for owners in self.switches}
        last = len(self._errors) + self._trials
        for at in self._worst_first:
            waiting, known = (
                [(-math.inf, [n for n, s in enumerate(self.switches) if s not in self.suspected])],
                dict(found),
            )
            while waiting and len(self._errors) < last:
                self.tell(f"what each conversion costs, trial {len(self._errors):,}")
                for group in _split(heapq.heappop(waiting)[1]):
                    steps = [self.switches[number] for number in group]
                    error = self._error(at, frozenset(steps))
                    if error > 1.5 * math.hypot(*map(known.__getitem__, steps)):
                        found |= {s: max(known[s], error / math.sqrt(len(steps))) for s in steps}
                        if len(group) > 1 and error > self.negligible * (
                            1 if at == self._worst_first[0] else 10
                        ):
                            heapq.heappush(waiting, (-error, group))
                    else:
                        found |= {s: known[s] for s in steps}
        return found

    @cached_property
    def order(self) -> list[frozenset[str]]:
        """Ever longer lists, from no node to all."""
        found, left = [frozenset[str]()], dict(self.costs)
        while math.hypot(*left.values()) > self.limit / 50:
            best = max(left, key=lambda owners: left[owners] ** 2 / self._price(owners - found[-1]))
            found.append(found[-1] | best)
            left = {owners: cost for owners, cost in left.items() if not owners <= found[-1]}
        return [*found, found[-1].union(*left)] if left else found

    def _pruned(self, kept: frozenset[str], target: float) -> frozenset[str]:
        """First those go that do the least good for their price."""
        last, kept = len(self._errors) + self._trials // 2, self._useful(kept)
        for name in sorted(
            kept, key=lambda name: (self._good(name, kept) ** 2 / self._price([name]), name)
        ):
            if name not in kept or len(self._errors) >= last:
                continue
            self.tell(f"shortening the list of {len(kept)} nodes to keep")
            now = self._error(self._worst_first[0], self.left_on(kept))
            may_go = math.hypot(now, self._good(name, kept)) < 1.1 * target
            if may_go and self._is_within(fewer := self._useful(kept - {name}), target):
                kept = fewer
        return kept

    def _good(self, name: str, kept: frozenset[str]) -> float:
        """The measured error of the steps that would be taken again without this node."""
        own = (each for each in self.needed_by[name] if each <= kept and each not in self.suspected)
        return math.hypot(*map(self.costs.__getitem__, own))

    def _useful(self, kept: frozenset[str]) -> frozenset[str]:
        return frozenset[str]().union(*(owners for owners in self.switches if owners <= kept))

    def _price(self, nodes: Collection[str]) -> float:
        return self.share(nodes) + _WORTH_OF_ALL_NAMES * len(nodes) / len(self.needed_by)

    def _is_within(self, kept: frozenset[str], target: float) -> bool:
        on = self.left_on(kept)
        return all(self._error(at, on) <= target for at in self._worst_first)

    def _error(self, at: int, on: frozenset[Owners]) -> float:
        if (at, on) not in self._errors:
            sample = self.samples[at]
            error = sample.quick_error(on) if self._is_quick else sample.exact_error(on)
            self._errors[at, on] = min(error, _LOST)
        return self._errors[at, on]

    @cached_property
    def needed_by(self) -> dict[str, list[Owners]]:
        """Each node's steps."""
        return grouped((name, owners) for owners in self.switches for name in sorted(owners))

    @cached_property
    def _all_operations(self) -> int:
        return sum(self.operations.values()) or 1

    @cached_property
    def _worst_first(self) -> list[int]:
        every = frozenset(self.switches)
        return sorted(range(len(self.samples)), key=lambda at: -self._error(at, every))

    @cached_property
    def _is_quick(self) -> bool:
        """The runtime is a guide only if it gives the true result when nothing is converted."""
        return all(sample.quick_error(()) <= self.limit / 8 for sample in self.samples)

    @property
    def _trials(self) -> int:
        work = self._all_operations + _WORK_OF_A_STEP * len(self.samples[0].model.steps)
        most = _MOST_WORK / work / (1 if self._is_quick else _EXACT_IS_SLOWER)
        return int(min(max(most, _TRIALS[0]), _TRIALS[1]))


def operations_of(graph: Graph, shapes: Shapes, computes: Sequence[bool]) -> dict[str, int]:
    """By the name of each node that computes."""
    found, sizes = (
        Counter[str](),
        {n: tuple(w.dims) for n, w in graph.weights.items()} | dict(shapes),
    )
    for node in itertools.compress(graph.nodes, computes):
        found[node.name] += operations(node, sizes)
    return found


def _split(group: list[int]) -> list[list[int]]:
    """Into runs whose length is a power of the fan, so that the last split gives single steps."""
    length = 1
    while length * _FAN < len(group):
        length *= _FAN
    return [group[start : start + length] for start in range(0, len(group), length)]
