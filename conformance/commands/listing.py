"""`opconform list`: the ops, the backends and the ledger."""

import argparse
import fnmatch
from collections.abc import Iterator, Sequence
from pathlib import Path

import reference
from conformance import backends, ops, options
from conformance.dtypes import dtype_name
from conformance.errors import known_name
from conformance.ledger.entries import Record
from conformance.ledger.matching import Ledger
from conformance.options import words
from conformance.reading import MOST_LEDGER_BYTES, read_text
from reference.definition import REQUIRED
from reports.wording import printable

_SECTIONS = ("ops", "backends", "divergences", "gaps")


def main(namespace: argparse.Namespace) -> int:
    given = options.given(namespace)
    wanted = [known_name("section", namespace.what, _SECTIONS)] if namespace.what else _SECTIONS[:3]
    names = [known_name("op", word, ops.NAMES) for word in words(given, "--op")] or ops.NAMES
    valid = [*backends.BACKENDS, *backends.FAMILIES]
    named = [known_name("backend", word, valid) for word in words(given, "--backend")]
    routes = [member for name in named for member in backends.FAMILIES.get(name, [name])]
    dtypes = {dtype_name(word) for word in words(given, "--dtype")}
    own = [(name, read_text(Path(name), MOST_LEDGER_BYTES)) for name in given.get("--ledger", ())]
    ledger = Ledger.load(own, "--no-ledger" not in given)

    def selected(record: Record) -> bool:
        on_route = not routes or any(fnmatch.filter(routes, pattern) for pattern in record.backends)
        in_dtype = not (dtypes and record.dtypes) or bool(dtypes & set(record.dtypes))
        return on_route and in_dtype and bool(set(names) & set(record.ops))

    sections = {
        "ops": (signature(name) for name in names),
        "backends": _backends(routes or list(backends.BACKENDS)),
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


def signature(name: str) -> str:
    definition = getattr(reference, name)
    inputs, attributes = (
        ", ".join(
            k if default is REQUIRED else f"{k}={default!r}" for k, default in declared.items()
        )
        for declared in (definition.inputs, definition.attributes)
    )
    return f"{name}({'; '.join(filter(None, [inputs, attributes]))})"


def _backends(names: Sequence[str]) -> Iterator[str]:
    for name in names:
        backend = backends.BACKENDS[name]
        if missing := backends.missing_libraries(backend):
            yield f"{name:16} not installed: needs {', '.join(missing)}"
        else:
            libraries = dict.fromkeys(
                backends.NEEDS.get(backend.source, ()) + backends.NEEDS[backend.runtime]
            )
            yield f"{name:16} " + ", ".join(
                f"{backends.distribution(m)} {backends.version(m)}" for m in libraries
            )
