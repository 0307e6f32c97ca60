"""What the results say of a ledger record."""

import functools
import math
import tomllib
from typing import Any

from msgspec.structs import replace

from conformance.backends import environment
from conformance.ledger.entries import SEEN, Entry, Record
from reports.format.graphs import node_from, node_types
from reports.format.results import Known, Scoped

ERRORS = SEEN.with_name("errors.toml")


def unseen(record: Record) -> tuple[str, ...]:
    """The installed versions that a ledger record has not been seen on."""
    # A local label, as in 2.9.1+cpu, names a build of the same release.
    installed = {name: found.split("+")[0] for name, found in environment.versions().items()}
    return tuple(
        f"{name} {installed[name]}"
        for name, seen in record.versions.items()
        if name in installed and installed[name] not in seen
    )


def known(entry: Entry) -> Known:
    return Known(
        id=entry.id,
        title=entry.title,
        component=entry.component,
        kind=entry.kind,
        cause=" ".join(entry.cause.split()),
        workaround=" ".join(entry.workaround.split()),
        upstream=entry.upstream,
        unseen=unseen(entry),
        snippet=entry.cure.snippet if entry.cure else "",
        aliases=entry.ids[1:],
    )


@functools.cache
def recorded_errors() -> dict[str, float]:
    """The relative error of each witness that has been measured, by its entry's id."""
    return tomllib.loads(ERRORS.read_text("utf-8"))


def scoped(entry: Entry) -> Scoped:
    """What can be said of an entry without a run. It has no scopes yet."""
    kinds = node_types(node_from(line) for pattern in entry.in_graphs for line in pattern.nodes)
    calls = (call for place in entry.places for call in (*place.when, *place.behaves_as))
    return Scoped(
        entry=replace(known(entry), error=recorded_errors().get(entry.id)),
        symptoms=entry.symptoms,
        case=_storable(entry.witness.case),
        backend=entry.witness.backend,
        opset=entry.witness.opset,
        node_types=tuple(dict.fromkeys(name for kind in kinds for name in kind.split("|"))),
        attributes=tuple(dict.fromkeys(str(call["name"]) for call in calls if "name" in call)),
    )


def _storable(value: Any) -> Any:
    """JSON has no NaN or inf, so they are text, as in a case file."""
    if isinstance(value, dict):
        return {key: _storable(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_storable(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
