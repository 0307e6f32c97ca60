"""The machine and the libraries that a run used."""

import contextlib
import functools
import platform
from pathlib import Path

from conformance.backends.records import Registry
from conformance.backends.registry import REGISTRY
from conformance.core.libraries import Library
from reports.format.results import Environment

_OWN = tuple(map(Library, ("numpy", "ml_dtypes", "hypothesis")))
LIBRARY_NAMES = tuple(library.name for library in (*REGISTRY.libraries, *_OWN))


def versions(registry: Registry = REGISTRY) -> dict[str, str]:
    """Of the libraries that make a stack, those that are installed."""
    return {each.name: each.version for each in (*registry.libraries, *_OWN) if each.version}


def environment(registry: Registry = REGISTRY) -> Environment:
    return Environment(
        opconform=Library("opconform").version or "unknown",
        python=platform.python_version(),
        platform=f"{platform.system()} {platform.machine()}",
        processor=_told("model name") or platform.processor() or platform.machine(),
        versions=versions(registry),
    )


@functools.cache
def processor_flags() -> frozenset[str]:
    """As Linux names them. Elsewhere there are none."""
    return frozenset(_told("flags").split())


def _told(field: str) -> str:
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith(field):
                return line.partition(":")[2].strip()
    return ""
