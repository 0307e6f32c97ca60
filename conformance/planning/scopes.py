"""Where the ledger's entries hold among a run's ops and backends, and what else its ops are called."""

from collections.abc import Iterator

from msgspec.structs import replace

from conformance.backends.records import Backend
from conformance.core.op import Op
from conformance.core.opsets import HOME_OPSET, parse_opsets
from conformance.ledger.entries import Entry
from conformance.ledger.matching import Ledger
from conformance.ledger.sightings import scoped
from conformance.planning.settings import Settings
from reports.format.graphs import GRAPH_OP
from reports.format.grouping import grouped
from reports.format.results import Scope, Scoped

# What an op's `aten` and `nodes` do not say.
_FURTHER_NAMES = {
    "bce_with_logits": ("binary_cross_entropy_with_logits", "BCEWithLogitsLoss"),
    "cross_entropy": ("CrossEntropyLoss",),
    "kl_div": ("KLDivLoss",),
    "conv1d": ("Conv",),
    "batched_nms": ("NonMaxSuppression",),
    "remainder": ("Mod",),
}


def other_names(settings: Settings) -> dict[str, tuple[str, ...]]:
    """A gradient goes by the names of its op."""
    every = settings.catalogue.ops
    found = {
        name: _names(every.get(name.removesuffix("_grad"), every[name])) for name in settings.ops
    }
    return {name: names for name, names in found.items() if names}


def _names(op: Op) -> tuple[str, ...]:
    return (*op.aten, *op.nodes, *_FURTHER_NAMES.get(op.name, ()))


def in_scope(settings: Settings) -> tuple[Scoped, ...]:
    """At every opset, and not only at those that were run."""
    ledger = settings.ledger()
    every = (*ledger.entries, *ledger.graph_entries)
    found = ((entry, tuple(_scopes(entry, settings, ledger))) for entry in every)
    return tuple(replace(scoped(entry), scopes=scopes) for entry, scopes in found if scopes)


def _scopes(entry: Entry, settings: Settings, ledger: Ledger) -> Iterator[Scope]:
    for place in entry.places:
        for backend in settings.backends:
            yield from _of_ops(place, backend, settings, ledger)
    for place in map(entry.for_graphs, entry.in_graphs):
        dtypes = _selected(place.dtypes or settings.dtypes, settings)
        for backend in settings.graph_backends if dtypes or not place.dtypes else ():
            if (opsets := _opsets(place, backend, settings, ledger)) is not None:
                yield Scope(backend.name, (GRAPH_OP,), dtypes, opsets)


def _of_ops(place: Entry, backend: Backend, settings: Settings, ledger: Ledger) -> Iterator[Scope]:
    ops = [settings.catalogue.ops[name] for name in settings.ops if name in place.ops]
    if not ops or (opsets := _opsets(place, backend, settings, ledger)) is None:
        return
    by_dtypes = grouped(
        (tuple(each for each in op.every_dtype if each in (place.dtypes or [each])), op.name)
        for op in ops
        if backend.offers(op.name) and backend.source.has_form(op)
    )
    for dtypes, names in by_dtypes.items():
        if selected := _selected(dtypes, settings):
            yield Scope(backend.name, tuple(names), selected, opsets)


def _selected(dtypes: tuple[str, ...], settings: Settings) -> tuple[str, ...]:
    return tuple(each for each in dtypes if each in (settings.dtypes or dtypes))


def _opsets(
    place: Entry, backend: Backend, settings: Settings, ledger: Ledger
) -> tuple[int, ...] | None:
    """None if it does not hold on this backend at all."""
    if not ledger.holds_on(place, backend):
        return None
    if not (backend.has_opset or backend.runtime.transforms):
        return None if place.opsets else ()
    first, last = backend.source.opsets
    every = range(first, min(last, max(settings.newest_opset, HOME_OPSET)) + 1)
    own = parse_opsets(str(place.opsets)) if place.opsets else every
    return tuple(opset for opset in every if opset in own) or None
