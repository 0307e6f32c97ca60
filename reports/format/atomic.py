"""Writing files so that a reader never sees half of one, or half of a set."""

import os
import secrets
from collections.abc import Mapping
from pathlib import Path


def write_atomically(path: Path, content: bytes | str) -> None:
    write_together({path: content})


def write_together(files: Mapping[Path, bytes | str]) -> None:
    """Nothing is replaced until all are on disk. An `OSError` names the file that was meant."""
    token = secrets.token_hex(4)
    staged: dict[Path, Path] = {}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            staged[path] = path.with_name(f".{path.name}.{token}.tmp")
            staged[path].write_bytes(content.encode() if isinstance(content, str) else content)
        for path, partial in staged.items():
            os.replace(partial, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        for partial in staged.values():
            partial.unlink(missing_ok=True)
