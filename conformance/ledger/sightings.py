"""What the results say of a ledger record."""

from conformance.backends import environment
from conformance.ledger.entries import Entry, Record
from reports.format.results import Known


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
