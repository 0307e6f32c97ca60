"""Places that cannot or must not be written, reported before the work rather than after it."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from conformance.core.errors import UsageError
from reports.text.saved import SavedReport


@contextlib.contextmanager
def writing(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UsageError(f"cannot write to {place}: {error.strerror}") from None


def check_folder(folder: Path, *inner: str) -> None:
    with writing(f"the output folder {folder}"):
        for each in (folder, *(folder / name for name in inner)):
            _probe(each)


def check_ours(path: Path, is_ours: Callable[[Path], bool]) -> None:
    """An empty file holds nothing to lose."""
    check_file(path)
    with writing(path):
        if path.exists() and not (path.is_file() and (not path.stat().st_size or is_ours(path))):
            raise UsageError(f"{path} was not written by opconform; move it, or give another --out")


def starts_with(pattern: str) -> Callable[[Path], bool]:
    def test(path: Path) -> bool:
        with path.open(encoding="latin-1") as file:
            return re.match(pattern, file.read(4096), re.ASCII) is not None

    return test


def check_file(path: Path) -> None:
    with writing(path):
        if path.is_dir():
            raise UsageError(f"cannot write {path}: it is a folder")
        _probe(path.parent)


def check_junit_file(name: str) -> None:
    with writing(path := _junit_path(name)):
        if path.is_file():
            path.open("a").close()
        elif path.is_dir() or not path.exists():
            check_file(path)


def write_junit_file(name: str, content: bytes, saved: SavedReport) -> SavedReport:
    """What became of the report, with the loss of this file if it is lost."""
    try:
        (path := _junit_path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        return replace(saved, lost=f"NO JUNIT FILE: cannot write {name}: {error.strerror}.")
    return saved


def _junit_path(name: str) -> Path:
    """pytest expands variables and ~ in this name, and writes the file in place."""
    return Path(os.path.expanduser(os.path.expandvars(name)))


def _probe(folder: Path) -> None:
    existing = next(p for p in (folder, *folder.absolute().parents) if p.exists() or p.is_symlink())
    tempfile.TemporaryFile(dir=existing).close()
