"""Which known bugs of optimisers would have changed the original where a converted model parts from it."""

from collections.abc import Iterator

from msgspec.structs import replace

from conformance.backends.records import Backend, Registry
from conformance.ledger.graphs import Sighting
from conformance.model.comparing import interfaces
from conformance.model.graph.graph import Graph
from conformance.model.graph.with_inputs import ModelWithInputs
from conformance.model.inputs import taking
from conformance.model.layers.causes import direct
from conformance.model.layers.citing import Citer, is_telling
from conformance.model.layers.inspection import Inspector
from reports.format.comparison import ModelComparison, Parting

_MOST_LIKENESSES = 3


def with_likenesses(
    found: ModelComparison,
    original: Graph,
    converted: ModelWithInputs,
    registry: Registry,
    inspector: Inspector,
) -> ModelComparison:
    """Nothing says which tool made the converted model, so the patterns of each are tried."""
    if found.is_unrelated or not found.partings:
        return found
    inputs = interfaces.cast_for(original, converted.inputs)
    model = ModelWithInputs(taking(original, inputs), inputs)
    citer = Citer(model, inspector.ledger, inspector.entries)
    places = {node.name: at for at, node in enumerate(model.graph.nodes)}

    def told(parting: Parting) -> Parting:
        at = [places[name] for name in parting.original if name in places]
        alike = {each[0].id: each for each in _sightings(citer, registry, at) if is_telling(each)}
        return replace(
            parting, likenesses=(*map(citer.cited, [*alike.values()][:_MOST_LIKENESSES]),)
        )

    return replace(found, partings=tuple(map(told, found.partings)))


def _sightings(citer: Citer, registry: Registry, at: list[int]) -> Iterator[Sighting]:
    """A runtime can save what its rewrites have made of a model, but not what its kernels do."""
    for backend in _optimisers(registry):
        every = (e for each in ("value", "shape") for e in citer.sightings(backend, each, at=at))
        yield from (each for each in every if backend.runtime.transforms or each[1].rewrite)


def _optimisers(registry: Registry) -> Iterator[Backend]:
    yield from (backend for each in registry.passes for backend in each.backends)
    yield from (direct(each.backends[0]) for each in registry.runtimes if each.rewrites)
