"""Searches for few and cheap nodes to keep in float, with which a converted model is within a limit.

If errors added as variances do, the steps that cost most for the least arithmetic would go first. That
gives an order, and all else is measured: how far down that order one must go, and which of those nodes
can be dropped again.
"""

import bisect
import functools
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from conformance.model.simulation.step_costs import StepCosts
from conformance.model.simulation.switching import Owners
from reports.format.grouping import grouped

Kept = frozenset[str]
# The search aims below the limit: a converter that is run again calibrates anew, and a runtime rounds.
_MARGINS = (0.9, 0.7, 0.4, 0)
# As a share of the arithmetic, so that a list is short as well as cheap.
_PRICE_OF_ALL_NAMES = 0.25


@dataclass(frozen=True)
class KeepSearch:
    costs: StepCosts

    def shortest(self) -> tuple[Kept, float]:
        """With the exact evaluation's error. There are no nodes if none bring that within the limit."""
        for margin in _MARGINS:
            target = margin * self.costs.limit
            is_within = functools.partial(self._is_within, target)
            kept = self.order[bisect.bisect_left(self.order[:-1], True, key=is_within)]
            kept = self._pruned(kept, target)
            self.costs.tell(f"verifying the {len(kept)} nodes to keep")
            error = max(sample.exact_error(self.left_on(kept)) for sample in self.costs.samples)
            if error <= self.costs.limit:
                return kept, error
        return Kept(), error

    def left_on(self, kept: Kept) -> frozenset[Owners]:
        return frozenset(step for step in self.costs.steps if not self._undoes(kept, step))

    def share(self, nodes: Iterable[str]) -> float:
        """Of the arithmetic."""
        return sum(self.costs.operations.get(name, 0) for name in nodes) / self._all_operations

    @cached_property
    def steps_of(self) -> dict[str, list[Owners]]:
        """Each node's."""
        return grouped((name, step) for step in self.costs.steps for name in sorted(step))

    @cached_property
    def order(self) -> list[Kept]:
        """Ever longer lists, from no node to all."""
        found, left = [Kept()], dict(self.costs.alone)
        while math.hypot(*left.values()) > self.costs.limit / 50:
            ways = (
                (cost, way - found[-1]) for step, cost in left.items() for way in self._ways[step]
            )
            _, best = max(ways, key=lambda pair: pair[0] ** 2 / self._price(pair[1]))
            found.append(kept := found[-1] | best)
            left = {step: cost for step, cost in left.items() if not self._undoes(kept, step)}
        return [*found, Kept(self.steps_of)] if left else found

    def _pruned(self, kept: Kept, target: float) -> Kept:
        """First those go that do the least good for their price."""
        costs, kept = self.costs, self._useful(kept)
        last = costs.trials + costs.most_trials // 2
        worth = {name: self._good(name, kept) ** 2 / self._price([name]) for name in sorted(kept)}
        for name in sorted(worth, key=worth.__getitem__):
            if name not in kept or costs.trials >= last:
                continue
            costs.tell(f"shortening the list of {len(kept)} nodes to keep")
            now = costs.error(costs.worst_first[0], self.left_on(kept))
            may_go = math.hypot(now, self._good(name, kept)) < 1.1 * target
            if may_go and self._is_within(target, fewer := self._useful(kept - {name})):
                kept = fewer
        return kept

    def _good(self, name: str, kept: Kept) -> float:
        """The measured error of the steps that would be taken again without this node."""
        again = self.left_on(kept - {name}) - self.left_on(kept)
        return math.hypot(*(self.costs.alone[s] for s in again.difference(self.costs.suspected)))

    def _useful(self, kept: Kept) -> Kept:
        return Kept().union(*(way for ways in self._ways.values() for way in ways if way <= kept))

    def _undoes(self, kept: Kept, step: Owners) -> bool:
        return any(way <= kept for way in self._ways[step])

    @cached_property
    def _ways(self) -> dict[Owners, Sequence[Kept]]:
        """For each step, the lists that undo it."""
        models = (sample.model for sample in self.costs.samples)
        sides = {step: own for model in models for step, own in model.enclosing.items()}
        return {
            step: [step | side for side in sides.get(step, [step])] for step in self.costs.steps
        }

    def _price(self, nodes: Collection[str]) -> float:
        return self.share(nodes) + _PRICE_OF_ALL_NAMES * len(nodes) / len(self.steps_of)

    def _is_within(self, target: float, kept: Kept) -> bool:
        on = self.left_on(kept)
        return all(self.costs.error(sample, on) <= target for sample in self.costs.worst_first)

    @cached_property
    def _all_operations(self) -> int:
        return sum(self.costs.operations.values()) or 1
