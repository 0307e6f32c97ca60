"""What converting each of the original's nodes costs, and which of them to keep in float."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conformance.model.comparing import undoing
from conformance.model.comparing.alignment import Alignment
from conformance.model.comparing.causes import cause_of
from conformance.model.comparing.conversion import Conversion
from conformance.model.comparing.losses import Yardstick, relative_error
from conformance.model.simulation.keeping import KeepSearch, operations_of
from conformance.model.simulation.switching import Owners, Sample
from reference.numerics import Array
from reports.format.comparison import NodeCost, TradeOff

_MOST_EXPLAINED, _POINTS = 24, 16
_NEGLIGIBLE = 0.01  # Of the budget.


@dataclass(frozen=True, eq=False)
class Ranking:
    """`yardsticks` has one for each alignment of the `conversions`."""

    conversions: Sequence[Conversion]
    yardsticks: Mapping[Alignment, Yardstick]
    budget: float
    tell: Callable[[str], None]

    @cached_property
    def samples(self) -> dict[Alignment, Sample]:
        found = {}
        for conversion in self.conversions:
            model, feeds = undoing.switched(conversion)
            for each, feed in zip(conversion.alignments, feeds, strict=True):
                found[each] = Sample(
                    model,
                    feed,
                    lambda given, each=each: self.yardsticks[each].error(_named(each, given)),
                )  # type: ignore[misc]
        return found

    @cached_property
    def search(self) -> KeepSearch:
        pair = self.conversions[0].pair
        operations = operations_of(pair.original.graph, pair.true.shapes, pair.original.computes)
        return KeepSearch(
            [*self.samples.values()], operations, self.budget, _NEGLIGIBLE * self.budget, self.tell
        )

    def outputs_with(self, kept: Collection[str], alignment: Alignment) -> dict[str, Array]:
        sample = self.samples[alignment]
        return _named(alignment, sample.exact_outputs(self.search.left_on(kept)))

    def costs(self) -> list[NodeCost]:
        """The worst first. Their costs are measured, and the others' added up from their steps'."""
        search = self.search
        errors = {
            name: math.hypot(*map(search.costs.__getitem__, own))
            for name, own in search.needed_by.items()
        }
        worst = sorted(errors, key=lambda name: -errors[name])[:_MOST_EXPLAINED]
        self.tell("what the worst nodes cost")
        errors |= {name: search.error(search.needed_by[name]) for name in worst}
        sources = (each.pair.original.source for each in self.conversions)
        kinds = {node.name: node.op_type for graph in sources for node in graph.nodes}
        return [
            NodeCost(
                name,
                kinds[name],
                errors[name],
                search.share([name]),
                *(self._cause(name) if name in worst else ()),
            )
            for name in sorted(
                errors, key=lambda name: (name not in worst, -errors[name], -search.share([name]))
            )
        ]

    def _cause(self, node: str) -> tuple[str, str, str]:
        """Of the tensor that loses most, in the step that costs most, on the inputs where it does."""
        step = max(self.search.needed_by[node], key=self.search.costs.__getitem__)
        alignment = [*self.samples][self.search.worst_sample_for(step)]
        found = max(
            self._lossy(alignment, step),
            key=lambda each: relative_error(each[2], each[1]),
            default=None,
        )
        if not found:
            return "", "", ""
        name, true, stored = found
        if name in alignment.pair.restored.loose:
            step_size = np.max(alignment.pair.converted.coarse_weight(name).step)
            return (
                name.partition("#")[0],
                "too coarse a step",
                f"its step is up to {step_size:.3g}, where half of its values are below {np.median(np.abs(true)):.3g}",
            )
        return _shown(alignment, name), *cause_of(
            true, stored, alignment.pair.converted.roundings.get(name)
        )

    def _lossy(self, alignment: Alignment, step: Owners) -> Iterator[tuple[str, Array, Array]]:
        """Each tensor, before and after. A loose weight's original is not known, so its likely error stands in."""
        (conversion,), restored = (
            (c for c in self.conversions if alignment in c.alignments),
            alignment.pair.restored,
        )
        regions = (region for region, owners in conversion.owners.items() if owners == step)
        for name in (name for region in regions for name in conversion.lossy(region)):
            true = alignment.value(name)
            yield (
                name,
                true,
                true + restored.doubt(name)
                if name in restored.loose
                else undoing.as_stored(alignment, name),
            )

    def trade_off(self, kept: Collection[str], error: float) -> TradeOff:
        return TradeOff(len(kept), self.search.share(kept), error)

    def curve(self) -> list[TradeOff]:
        """Down the order of the search, at even steps in nodes and in arithmetic."""
        search = self.search
        shares = np.array([*map(search.share, search.order)])
        places = {*np.searchsorted(shares, np.linspace(0, shares[-1], _POINTS // 2)).tolist()}
        places |= {*np.linspace(0, len(shares) - 1, _POINTS // 2).astype(int).tolist()}
        self.tell("the error against the share that is kept")
        lists = (search.order[min(at, len(shares) - 1)] for at in sorted(places))
        return [self.trade_off(kept, search.error(search.left_on(kept))) for kept in lists]


def _named(alignment: Alignment, outputs: Mapping[str, Array]) -> dict[str, Array]:
    return {
        name: outputs[end] for name, end in alignment.pair.converted.ends.items() if end in outputs
    }


def _shown(alignment: Alignment, name: str) -> str:
    """As the original calls it."""
    pair = alignment.pair
    own = [*alignment.matches(name), *(each.name for each in pair.restored.sources.get(name, ()))]
    return next(iter(own), name).partition("#")[0]
