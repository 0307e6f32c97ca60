"""The suite's handle on one worker process."""

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from conformance.backends.stages import StageError

_ROOT = str(Path(__file__).resolve().parents[2])
# Our own packages are imported before anything in the user's folder can shadow them.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import reference, reports, conformance; "
    "del sys.path[0]; from conformance.workers.serve import main; main(int(sys.argv[2]))"
)
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "PYTHONWARNINGS": "ignore",
    "PYTHONHASHSEED": "0",  # Exporters iterate over sets, and a model is cached by its content.
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "TVM")},
}


class Lost(Exception):
    """The worker died or stopped answering. `fault` is crash or timeout."""

    def __init__(self, fault: str, message: str) -> None:
        super().__init__(message)
        self.fault = fault


class Worker:
    def __init__(self, switches: dict[str, bool]) -> None:
        ours, theirs = socket.socketpair()
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (closed by stop)
        environment = os.environ | _ENVIRONMENT | {k: str(int(on)) for k, on in switches.items()}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, _ROOT, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=self._log,
                stderr=self._log,
                pass_fds=[theirs.fileno()],
                env=environment,
                start_new_session=True,
            )
        self._channel = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        self.handles: set[int] = set()
        self.alive = True

    def ask(self, request: str, *arguments: Any, timeout: float) -> Any:
        self.send(request, *arguments)
        return self.receive(timeout)

    def send(self, request: str, *arguments: Any) -> None:
        try:
            self._channel.send((request, arguments))
        except OSError:
            raise self._crashed() from None

    def receive(self, timeout: float) -> Any:
        try:
            if not self._poll.poll(timeout * 1000):
                self.stop()
                raise Lost("timeout", f"no answer in {timeout:g} s")
            reply = self._channel.recv()
        except (EOFError, OSError):
            raise self._crashed() from None
        if isinstance(reply, StageError):
            raise reply
        return reply

    def stop(self) -> None:
        if not self.alive:
            return
        self.alive = False
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._channel.close()
        self._log.close()

    def _crashed(self) -> Lost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._log.seek(max(self._log.seek(0, os.SEEK_END) - 300, 0))
        last_words = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        self.stop()
        code = self._process.returncode
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        return Lost("crash", ". Last output: ".join([f"the process {how}", *last_words]))
