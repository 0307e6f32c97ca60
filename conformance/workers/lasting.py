"""Inside a worker that stays for a later call: would a new one be any different?"""

import contextlib
import importlib.util
import os
import sys
from typing import Any

_SYSTEM = ("/proc/", "/sys/", "/dev/")
_stamps: dict[str, tuple[int, ...] | None] = {}
_folders: list[str] = []  # The one in which a user's module was imported.


def watch() -> None:
    """From now on, notes each file that Python reads: a user's module, its imports and its data."""
    if not _folders:
        _folders.append(os.getcwd())
        sys.addaudithook(_note)


def resume(folder: str) -> bool:
    """False if it has imported a user's module in another folder, or what that read has changed."""
    if _folders not in ([], [folder]):
        return False
    os.chdir(folder)
    return not any(_has_changed(file, stamp) for file, stamp in _stamps.items())


def _has_changed(file: str, stamp: tuple[int, ...] | None) -> bool:
    """Data that is gone was a temporary file."""
    now = _stamp(file)
    return now != stamp and (now is not None or file.endswith(".py"))


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "import":
        file = arguments[1]  # It is named only for a compiled module.
    elif event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR):
        file = arguments[0]
    else:
        return
    with contextlib.suppress(TypeError, ValueError, OSError):  # A descriptor, or no name at all.
        file = os.path.abspath(os.fsdecode(file))
        file = importlib.util.source_from_cache(file) if file.endswith(".pyc") else file
        if file not in _stamps and not file.startswith(_SYSTEM) and not os.path.isdir(file):
            _stamps[file] = _stamp(file)


def _stamp(file: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(file)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
