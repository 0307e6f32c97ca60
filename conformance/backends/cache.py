"""Built artifacts on disk, keyed by content. Verdicts are never cached."""

import contextlib
import hashlib
import os
import platform
from collections.abc import Iterable
from pathlib import Path

import platformdirs

from conformance.backends import source_files
from conformance.core.libraries import Library
from reports.format.atomic import write_atomically

LIMIT_BYTES = 1 << 30
_DIGEST_BYTES = 32


def enabled() -> bool:
    return os.environ.get("OPCONFORM_NO_CACHE") != "1"


def folder() -> Path:
    return Path(os.environ.get("OPCONFORM_CACHE") or platformdirs.user_cache_dir("opconform"))


def key(*parts: object, libraries: Iterable[Library] = (), modules: Iterable[str] = ()) -> str:
    versions = [(each.name, each.version) for one in libraries for each in (one, *one.companions)]
    digest = hashlib.sha256(repr((parts, versions, platform.system(), platform.machine())).encode())
    for each in (each for module in modules for each in source_files.with_imports(module)):
        digest.update(source_files.parsed(each)[0])
    return digest.hexdigest()[:40]


def read(key: str) -> bytes | None:
    """None for an entry that is absent or damaged; the caller then builds it again."""
    if not enabled():
        return None
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        _path(key).touch()
    content = stored[_DIGEST_BYTES:]
    return content if stored[:_DIGEST_BYTES] == _checksum(key, content) else None


def write(key: str, content: bytes) -> bytes:
    # A cache that cannot be written only makes the next run slower.
    with contextlib.suppress(OSError):
        if enabled():
            write_atomically(_path(key), _checksum(key, content) + content)
    return content


def trim(limit: int = LIMIT_BYTES) -> None:
    """Removes the entries used longest ago, until the rest fit."""
    with contextlib.suppress(OSError):
        entries = [(file.stat(), file) for file in folder().glob("*.artifact")]
        excess = sum(stat.st_size for stat, _ in entries) - limit
        for stat, file in sorted(entries, key=lambda entry: entry[0].st_mtime):
            if excess <= 0:
                break
            file.unlink(missing_ok=True)
            excess -= stat.st_size


def _path(key: str) -> Path:
    return folder() / f"{key}.artifact"


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
