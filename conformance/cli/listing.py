"""`opconform list`: the ops, the backends and the ledger."""

import fnmatch

from conformance.backends.records import Backend
from conformance.core.dtypes import dtype_name
from conformance.core.errors import known_name
from conformance.core.op import Op
from conformance.ledger.entries import Entry, Record
from conformance.ledger.matching import Ledger
from conformance.planning.op_files import named_ops, with_files
from conformance.planning.options import Options, words
from conformance.planning.settings import BUILT_IN, Registries, own_ledgers
from reference.numerics.definition import REQUIRED
from reports.text.wording import printable

_SECTIONS = ("ops", "backends", "divergences", "gaps")


def main(options: Options, what: str | None, known: Registries = BUILT_IN) -> int:
    wanted = [known_name("section", what, _SECTIONS)] if what else _SECTIONS[:3]
    catalogue, registry = with_files(known.catalogue, options), known.registry
    ops = [catalogue.ops[name] for name in named_ops(catalogue, options) or catalogue.ops]
    named = [
        known_name("backend", word, registry.families)
        for word in words(options.backend, "--backend")
    ]
    routes = {member.name: member for name in named for member in registry.families[name]}
    dtypes = {dtype_name(word) for word in words(options.dtype, "--dtype")}
    ledger = Ledger.load(own_ledgers(options), not options.no_ledger, catalogue)

    def selected(record: Record) -> bool:
        return any(map(selected_at, record.places if isinstance(record, Entry) else [record]))

    def selected_at(record: Record) -> bool:
        on_route = not routes or any(fnmatch.filter(routes, pattern) for pattern in record.backends)
        in_dtype = not (dtypes and record.dtypes) or bool(dtypes & set(record.dtypes))
        return on_route and in_dtype and any(op.name in record.ops for op in ops)

    sections = {
        "ops": map(signature, ops),
        "backends": map(_installed, (routes or registry.backends).values()),
        "divergences": (
            f"{e.id}\n      {e.title} ({e.kind}, {e.component})"
            for e in ledger.entries
            if selected(e)
        ),
        "gaps": (
            f"{g.id}\n      {' '.join(g.cause.split())} ({g.component})"
            for g in ledger.gaps
            if selected(g)
        ),
    }
    titles = {"divergences": "Known divergences", "gaps": "Support gaps"}
    blocks = ["\n  ".join([titles.get(name, name.title()), *sections[name]]) for name in wanted]
    print(printable("\n\n".join(blocks)))
    return 0


def signature(op: Op) -> str:
    inputs, attributes = (
        ", ".join(
            k if default is REQUIRED else f"{k}={default!r}" for k, default in declared.items()
        )
        for declared in (op.definition.inputs, op.definition.attributes)
    )
    return f"{op.name}({'; '.join(filter(None, [inputs, attributes]))})"


def _installed(backend: Backend) -> str:
    if backend.lacks:
        return f"{backend.name:16} not installed: needs {', '.join(backend.lacks)}"
    return f"{backend.name:16} " + ", ".join(f"{b.name} {b.version}" for b in backend.libraries)
