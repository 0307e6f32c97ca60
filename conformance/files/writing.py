"""Places that cannot be written, reported before the work rather than after it."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from conformance.core.errors import UsageError


@contextlib.contextmanager
def writing(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write to {place}: {error.strerror}") from None


def check_writable(folder: Path) -> None:
    with writing(f"the output folder {folder}"):
        _probe(folder)
        _probe(folder / "cases")
    for name in ("index.html", "results.json"):
        check_file(folder / name)


def check_file(path: Path) -> None:
    with writing(path):
        if path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder")
        _probe(path.parent)


def check_junit_file(name: str) -> None:
    """pytest expands variables and ~ in this name, and writes the file in place."""
    path = Path(os.path.expanduser(os.path.expandvars(name)))
    with writing(path):
        if path.is_file():
            path.open("a").close()
        elif path.is_dir() or not path.exists():
            check_file(path)


def _probe(folder: Path) -> None:
    existing = next(p for p in (folder, *folder.absolute().parents) if p.exists() or p.is_symlink())
    tempfile.TemporaryFile(dir=existing).close()
