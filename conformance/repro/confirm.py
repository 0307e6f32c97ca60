"""Runs a script in a fresh process, and tells a divergence from a script that merely broke."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

_MOST_BYTES = 6000


@dataclass(frozen=True)
class Confirmation:
    """`status` is the script's exit status, or None if it had to be stopped."""

    status: int | None
    output: str
    errors: str

    @property
    def state(self) -> Literal["confirmed", "absent", "broke"]:
        """A status alone proves nothing: a module may call `exit`, and a syntax error gives 1."""
        last = "".join(self.output.splitlines()[-1:])
        timed_out = re.search(r"^Timeout \([\d:.]+\)!$", self.errors, re.MULTILINE)
        if self.status == 1 and (last.startswith("DIVERGES: ") or timed_out):
            return "confirmed"
        return "absent" if self.status == 0 and last.startswith("OK: ") else "broke"


def confirm(script: Path, seconds: float) -> Confirmation:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            [sys.executable, "-B", "-u", str(script.absolute())],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            start_new_session=True,
        )
        try:
            status: int | None = process.wait(seconds)
        except subprocess.TimeoutExpired:
            status = None
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return Confirmation(status, _ends(output), _ends(errors))


def _ends(file: IO[bytes]) -> str:
    """All of it, or its start and its end."""
    size, half = file.seek(0, os.SEEK_END), _MOST_BYTES // 2
    file.seek(0)
    if size <= _MOST_BYTES:
        return file.read().decode(errors="replace")
    start = file.read(half)
    file.seek(size - half)
    return (start + b"\n[...]\n" + file.read()).decode(errors="replace")
