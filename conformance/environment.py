"""The machine and the libraries that a run used."""

import contextlib
import platform
from pathlib import Path

from conformance import libraries
from conformance.backends import version
from conformance.ledger.entries import Entry, Record
from reports.results import Environment, Known


def environment() -> Environment:
    return Environment(
        opconform=version("opconform") or "unknown",
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        processor=_processor(),
        versions=libraries.versions(),
    )


def unseen(record: Record) -> tuple[str, ...]:
    """The installed versions that a ledger record has not been seen on."""
    # A local label, as in 2.9.1+cpu, names a build of the same release.
    installed = {name: found.split("+")[0] for name, found in libraries.versions().items()}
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
    )


def _processor() -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()
