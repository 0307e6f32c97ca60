"""What converting each of the original's nodes costs, and which of them to keep in float."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.model.comparing import causes, undoing
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.conversion import Conversion
from conformance.model.comparing.losses import Yardstick
from conformance.model.simulation.keeping import KeepSearch, Kept
from conformance.model.simulation.step_costs import StepCosts, operations_of
from conformance.model.simulation.switching import Sample
from reference.numerics import Array
from reports.format.comparison import NodeCost, TradeOff

_MOST_EXPLAINED, _POINTS = 24, 16
_NEGLIGIBLE = 0.01  # Of the budget.
_ABOUT_AS_MUCH = 0.8


@dataclass(frozen=True, eq=False)
class Ranking:
    """`yardsticks` has one for each alignment of the `conversions`."""

    conversions: Sequence[Conversion]
    yardsticks: Mapping[Alignment, Yardstick]
    budget: float
    tell: Callable[[str], None]

    @cached_property
    def search(self) -> KeepSearch:
        pair, samples = self.conversions[0].pair, [*self._samples.values()]
        operations = operations_of(pair.original.graph, pair.true.shapes, pair.original.computes)
        negligible = _NEGLIGIBLE * self.budget
        return KeepSearch(StepCosts(samples, operations, self.budget, negligible, self.tell))

    @cached_property
    def _samples(self) -> dict[Alignment, Sample]:
        found = {}
        for conversion in self.conversions:
            model, feeds = undoing.switched(conversion)
            for each, feed in zip(conversion.alignments, feeds, strict=True):
                found[each] = Sample(model, feed, functools.partial(self._error, each))
        return found

    def _error(self, alignment: Alignment, ends: Mapping[str, Array]) -> float:
        return self.yardsticks[alignment].error(alignment.pair.converted.outputs_of(ends))

    def outputs_with(self, kept: Kept, alignment: Alignment) -> dict[str, Array]:
        ends = self._samples[alignment].exact_outputs(self.search.left_on(kept))
        return alignment.pair.converted.outputs_of(ends)

    def costs(self) -> list[NodeCost]:
        """The worst first. Their costs are measured, and the others' added up from their steps'."""
        search, alone = self.search, self.search.costs.alone
        errors = {n: math.hypot(*(alone[s] for s in own)) for n, own in search.steps_of.items()}
        worst = sorted(errors, key=lambda name: -errors[name])[:_MOST_EXPLAINED]
        self.tell("what the worst nodes cost")
        errors |= {name: search.costs.worst_error(search.steps_of[name]) for name in worst}
        sources = (each.pair.original.source for each in self.conversions)
        kinds = {node.name: node.op_type for graph in sources for node in graph.nodes}
        reasons = {name: self._cause(name) for name in worst}
        found = (
            NodeCost(name, kinds[name], error, search.share([name]), *reasons.get(name, ()))
            for name, error in errors.items()
        )
        ranked = sorted(found, key=lambda each: (each.node not in worst, -each.error, -each.share))
        first = self._where_it_starts(ranked[: len(worst)]) if worst else None
        return sorted(ranked, key=lambda each: each is not first)

    def _where_it_starts(self, worst: Sequence[NodeCost]) -> NodeCost:
        """An outlier costs about as much in each node that it passes, and the first of them is to blame."""
        found, graph = worst[0], self.conversions[0].pair.original.source
        least = _ABOUT_AS_MUCH * found.error if found.cause != causes.COARSE else math.inf
        alike = {e.node: e for e in worst if e.cause == found.cause and e.error >= least}
        taken = {name for node in graph.nodes if node.name == found.node for name in node.input}
        for node in reversed(graph.nodes):
            if node.name in alike and not taken.isdisjoint(node.output):
                found, taken = alike[node.name], set(node.input)
        return found

    def _cause(self, node: str) -> tuple[str, str, str]:
        """In the step that costs most, on the inputs where it does."""
        costs = self.search.costs
        step = max(self.search.steps_of[node], key=costs.alone.__getitem__)
        sample = costs.worst_sample_for(step)
        alignment = next(each for each, own in self._samples.items() if own is sample)
        conversion = next(each for each in self.conversions if alignment in each.alignments)
        regions = (region for region, owners in conversion.owners.items() if owners == step)
        return causes.of_worst(alignment, [n for each in regions for n in conversion.lossy(each)])

    def trade_off(self, kept: Kept, error: float) -> TradeOff:
        return TradeOff(len(kept), self.search.share(kept), error)

    def curve(self) -> list[TradeOff]:
        """Down the order of the search, at even steps in nodes and in arithmetic."""
        search, last = self.search, len(self.search.order) - 1
        shares = np.array([*map(search.share, search.order)])
        places = {*np.searchsorted(shares, np.linspace(0, shares[-1], _POINTS // 2)).tolist()}
        places |= {*np.linspace(0, last, _POINTS // 2).astype(int).tolist()}
        self.tell("the error against the share that is kept")
        lists = (search.order[min(at, last)] for at in sorted(places))
        return [self.trade_off(k, search.costs.worst_error(search.left_on(k))) for k in lists]
