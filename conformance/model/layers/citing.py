"""Which of the ledger's patterns for graphs a fault in a user's model meets. No verdict rests on this."""

import functools
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from conformance.backends.records import Backend, Target
from conformance.ledger.entries import Entry
from conformance.ledger.graphs import GraphLedger, Sighting
from conformance.ledger.matching import Ledger
from conformance.ledger.patterns import ANY_NODE, Wiring
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.layers.disk_arrays import DiskArrays
from conformance.model.layers.wiring import around, wiring_of
from reports.format.graphs import GraphNode, node_from, node_types
from reports.format.layers import Citation

# Whether the fault is gone with this rewrite switched off.
Cure = Callable[[str], bool]
_MOST_SWITCHED = 6  # Each takes another run.


@dataclass(frozen=True, eq=False)
class Citer:
    """For one model. It adds each entry that it cites to the `entries`."""

    model: ModelWithInputs
    ledger: Ledger
    entries: dict[str, Entry]
    kept: DiskArrays = field(default_factory=DiskArrays)

    def sightings(
        self, backend: Backend, symptom: str, message: str = "", at: Collection[int] | None = None
    ) -> Iterator[Sighting]:
        """The first of each pattern that takes in a node `at` one of these places, or anywhere."""
        target = Target(backend, self.model.graph.opset)
        if not (places := self.ledger.for_graphs(self.model.main_dtype, target).places):
            return
        own = self._nodes(at or ())
        wiring = self._wiring if at is None else around(self._wiring, own)
        for place in places:
            every = GraphLedger([place]).explaining(wiring, symptom, message)
            near = (
                each for each in every if at is None or not own.keys().isdisjoint(each[2].nodes)
            )
            yield from filter(None, [next(near, None)])

    def lies_in(self, sighting: Sighting, at: Collection[int]) -> bool:
        """A pattern that names no type of node says nothing unless its rewrite can be tried."""
        return is_telling(sighting) and self._nodes(at).keys() >= set(sighting[2].nodes)

    def confirmed(self, sightings: Iterable[Sighting], is_cured: Cure) -> Citation | None:
        """The first whose rewrite is shown to be at fault."""
        tried, cure = set[str](), functools.cache(is_cured)
        for sighting in sightings:
            if rewrite := sighting[1].rewrite:
                tried.add(rewrite)
                if len(tried) > _MOST_SWITCHED:
                    break
                if cure(rewrite):
                    return self.cited(sighting, rewrite)
        return None

    def cited(self, sighting: Sighting, rewrite: str = "") -> Citation:
        entry, _, match = sighting
        self.entries.setdefault(entry.id, entry)
        nodes = sorted(match.nodes, key=self._places.__getitem__) if is_telling(sighting) else []
        names = (self.model.graph.nodes[self._places[node]].name for node in nodes)
        return Citation(entry.id, tuple(names), " + ".join(node_types(nodes)), rewrite)

    def _nodes(self, at: Collection[int]) -> dict[GraphNode, None]:
        return dict.fromkeys(self._wiring.nodes[each] for each in at)

    @cached_property
    def _wiring(self) -> Wiring:
        return wiring_of(self.model, self.kept)

    @cached_property
    def _places(self) -> dict[GraphNode, int]:
        return {node: at for at, node in enumerate(self._wiring.nodes)}


def is_telling(sighting: Sighting) -> bool:
    return any(node_from(line).kind != ANY_NODE for line in sighting[1].nodes)
