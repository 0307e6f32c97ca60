"""`opconform list`: the ops, the backends and the ledger."""

import fnmatch
from collections.abc import Iterable, Iterator
from dataclasses import replace

from conformance.backends.records import Backend
from conformance.core.dtypes import dtype_name
from conformance.core.errors import folded, known_name
from conformance.core.op import Op
from conformance.ledger.entries import Entry, Record
from conformance.ledger.matching import Ledger
from conformance.ledger.sightings import scoped
from conformance.planning.op_files import named_ops, with_files
from conformance.planning.options import Options, words
from conformance.planning.settings import BUILT_IN, Registries, own_ledgers
from reference.numerics.definition import REQUIRED
from reports.format import severity
from reports.format.graphs import GRAPH_OP
from reports.text.causes import subjects
from reports.text.wording import printable

_SECTIONS = ("ops", "backends", "divergences", "gaps")
_GRAPHS = f"{GRAPH_OP}: generated graphs of several nodes, which `run --graphs N` checks"


def main(options: Options, what: str | None, known: Registries = BUILT_IN) -> int:
    wanted = [known_name("section", what, _SECTIONS)] if what else _SECTIONS[:3]
    catalogue, registry = with_files(known.catalogue, options), known.registry
    given = words(options.op, "--op")
    of_ops = replace(options, op=[word for word in given if folded(word) != GRAPH_OP])
    has_graphs = not given or len(of_ops.op) < len(given)
    ops = [catalogue.ops[n] for n in (named_ops(catalogue, of_ops) if given else catalogue.ops)]
    named = [
        known_name("backend", word, registry.families)
        for word in words(options.backend, "--backend")
    ]
    routes = {member.name: member for name in named for member in registry.families[name]}
    dtypes = {dtype_name(word) for word in words(options.dtype, "--dtype")}
    ledger = Ledger.load(own_ledgers(options), not options.no_ledger, catalogue)

    def selected(record: Record) -> bool:
        if not isinstance(record, Entry):
            return selected_at(record)
        return any(map(selected_at, [*record.places, *map(record.for_graphs, record.in_graphs)]))

    def selected_at(record: Record) -> bool:
        takers = [name for name, backend in routes.items() if _takes(backend, record)]
        on_route = not routes or any(fnmatch.filter(takers, pattern) for pattern in record.backends)
        in_dtype = not (dtypes and record.dtypes) or bool(dtypes & set(record.dtypes))
        is_of_op = has_graphs if record.is_of_graphs else any(op.name in record.ops for op in ops)
        return on_route and in_dtype and is_of_op

    sections = {
        "ops": [*map(signature, ops), *[_GRAPHS] * bool(has_graphs and given)],
        "backends": map(_installed, (routes or registry.every_backend).values()),
        "divergences": _worst_first(
            filter(selected, (*ledger.entries, *ledger.graph_entries)),
            {*(op.name for op in ops), *[GRAPH_OP] * has_graphs},
        ),
        "gaps": (
            f"{g.id}\n      {' '.join(g.cause.split())} ({g.component})"
            for g in ledger.gaps
            if selected(g)
        ),
    }
    titles = {"divergences": "Known divergences, worst first", "gaps": "Support gaps"}
    blocks = ["\n  ".join([titles.get(name, name.title()), *sections[name]]) for name in wanted]
    print(printable("\n\n".join(blocks)))
    return 0


def _worst_first(entries: Iterable[Entry], named: set[str]) -> Iterator[str]:
    """Each with those of its ops that are `named`."""
    described = ((entry, scoped(entry)) for entry in entries)
    rated = [(severity.of_entry(each), entry, each.node_types) for entry, each in described]
    for grade, entry, kinds in sorted(rated, key=lambda row: (row[0].order, row[1].id)):
        every = [*entry.every_op, *[GRAPH_OP] * bool(entry.in_graphs)]
        ops = subjects([op for op in every if op in named], kinds)
        yield (
            f"{entry.id}\n      {entry.title} ({entry.kind}, {entry.component})"
            f"\n      {grade.level}: {grade}; in {ops}"
        )


def _takes(backend: Backend, record: Record) -> bool:
    return bool(backend.graph_language) if record.is_of_graphs else not backend.runtime.transforms


def signature(op: Op) -> str:
    inputs, attributes = (
        ", ".join(
            k if default is REQUIRED else f"{k}={default!r}" for k, default in declared.items()
        )
        for declared in (op.definition.inputs, op.definition.attributes)
    )
    return f"{op.name}({'; '.join(filter(None, [inputs, attributes]))})"


def _installed(backend: Backend) -> str:
    has = ", ".join(f"{each.name} {each.version}" for each in backend.libraries)
    state = f"not installed: needs {', '.join(backend.lacks)}" if backend.lacks else has
    return f"{backend.name:20} {state}" + " (a pass: it takes graphs)" * backend.runtime.transforms
