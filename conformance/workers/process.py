"""The suite's handle on one worker process."""

import contextlib
import mmap
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from conformance.backends.device_errors import may_last
from conformance.backends.stages import StageError
from conformance.core.descriptors import fill_standard_descriptors
from conformance.core.errors import BrokenLibrary
from conformance.core.outcome import Fault
from conformance.workers.limits import Limits

_WATCH_SECONDS = 0.05
_LAST_WORDS_BYTES = 300
_CHANNEL_BYTES = 4 << 20
_ROOT = str(Path(__file__).resolve().parents[2])
# Our own packages are imported before anything in the user's folder can shadow them.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import reference, reports, conformance; "
    "del sys.path[0]; from conformance.workers.serve import main; main(*map(int, sys.argv[2:]))"
)
_ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "TVM_FFI_DISABLE_TORCH_C_DLPACK": "1",  # Or it may spend minutes compiling an add-on.
    "PYTHONIOENCODING": "utf-8:backslashreplace",  # No print of a kernel's may fail.
    "PYTHONWARNINGS": "ignore",
    "PYTHONHASHSEED": "0",  # Exporters iterate over sets, and a model is cached by its content.
    # oneDNN would keep a thousand kernels, and the next case has another shape anyway.
    **dict.fromkeys(("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"), "16"),
    **{f"{name}_NUM_THREADS": "1" for name in ("OMP", "MKL", "OPENBLAS", "TVM")},
}


class WorkerLost(Fault):
    """The worker died, or was stopped for overrunning a limit, in the case at `position`."""

    def __init__(self, fault: str, message: str, position: int) -> None:
        super().__init__(fault, message)
        self.position = max(position, 0)


class Worker:
    def __init__(self, use_cache: bool) -> None:
        fill_standard_descriptors()
        ours, theirs = socket.socketpair()
        for end in (ours, theirs):  # A batch then crosses in a few turns instead of dozens.
            with contextlib.suppress(OSError):
                end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _CHANNEL_BYTES)
        # A pipe, since a file that cannot grow would make a kernel's `print` raise.
        self._output, printed = os.pipe()
        os.set_blocking(self._output, False)
        self._last_words = b""
        environment = os.environ | _ENVIRONMENT | {"OPCONFORM_NO_CACHE": str(int(not use_cache))}
        with theirs, tempfile.TemporaryFile() as shared:
            shared.truncate(4)
            self._progress = memoryview(mmap.mmap(shared.fileno(), 4)).cast("i")
            descriptors = [theirs.fileno(), shared.fileno()]
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, _ROOT, *map(str, descriptors)],
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=descriptors,
                env=environment,
                process_group=0,  # Spared the terminal's Ctrl-C, and stopped with its children.
            )
        os.close(printed)
        self._channel = Connection(ours.detach())
        self._poll = select.poll()
        self._poll.register(self._channel, select.POLLIN)
        self._poll.register(self._output, select.POLLIN)
        self._watched = time.monotonic()
        self._baseline: int | None = None
        self.handles: set[int] = set()
        self.imported: set[tuple[str, str]] = set()
        self.batch: object = None  # The one that the process holds.
        self.builds = 0  # Of those that were not simply read from the cache.
        self.alive, self.use_cache, self._is_asked = True, use_cache, False

    def ask(self, request: str, *arguments: Any, limits: Limits) -> Any:
        self.send(request, *arguments)
        return self.receive(limits)

    def send(self, request: str, *arguments: Any) -> None:
        self._progress[0], self._is_asked = -1, True
        try:
            self._channel.send((request, arguments))
        except OSError:
            raise self._crashed() from None

    def receive(self, limits: Limits) -> Any:
        """The time limit holds for each case of a batch."""
        waited, position, looked = 0.0, -1, time.monotonic()
        try:
            while self._channel.fileno() not in dict(self._poll.poll(_WATCH_SECONDS * 1000)):
                self._listen()
                # A child of its own may hold the channel open.
                if self._process.poll() is not None:
                    raise EOFError
                # Capped, since a run that was suspended has not hung.
                now = time.monotonic()
                step, looked = min(now - looked, _WATCH_SECONDS), now
                moved = position != (position := self._progress[0])
                waited = 0.0 if moved else waited + step
                if waited > limits.seconds:
                    raise self._overran("timeout", limits, position)
                self._watch(limits)
            reply, self._is_asked = self._channel.recv(), False
        except (EOFError, OSError):
            raise self._crashed() from None
        self._watch(limits)  # Quick batches can leak too.
        if isinstance(reply, StageError) and may_last(reply.message):
            self.stop()
        if isinstance(reply, StageError | BrokenLibrary):
            raise reply
        return reply

    @property
    def is_idle(self) -> bool:
        """An interrupt may have left a request unanswered."""
        return self.alive and not self._is_asked

    def rest(self, limits: Limits) -> None:
        """Lets go of one pool's programs and cases. The next pool's memory counts from here."""
        self.ask("rest", limits=limits)
        self.handles, self.batch = set(), None
        self._baseline = self._baseline and self._resident()

    @property
    def settled(self) -> bool:
        return self._baseline is not None

    def settle(self) -> None:
        """Memory counts from the first call of this, when the libraries are loaded."""
        self._baseline = self._baseline or self._resident()

    def stop(self) -> None:
        if not self.alive:
            return
        self.alive = False
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._channel.close()
        os.close(self._output)

    def _listen(self) -> None:
        with contextlib.suppress(BlockingIOError, KeyError):
            if not (heard := os.read(self._output, 1 << 20)):
                self._poll.unregister(self._output)  # The process has closed it.
            self._last_words = (self._last_words + heard)[-_LAST_WORDS_BYTES:]

    def _watch(self, limits: Limits) -> None:
        if time.monotonic() < self._watched + _WATCH_SECONDS:
            return
        self._watched = time.monotonic()
        if self._resident() - (self._baseline or 0) > limits.memory:
            raise self._overran("memory", limits, self._progress[0])

    def _resident(self) -> int:
        try:
            return psutil.Process(self._process.pid).memory_info().rss
        except psutil.Error:
            return 0

    def _overran(self, fault: str, limits: Limits, position: int) -> WorkerLost:
        self.stop()
        return WorkerLost(fault, limits.message(fault), position)

    def _crashed(self) -> WorkerLost:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self._listen()
        last_words = self._last_words.decode(errors="replace").strip().splitlines()[-1:]
        self.stop()
        code = self._process.returncode
        killer = {number.value: number.name for number in signal.Signals}.get(
            -code, f"signal {-code}"
        )
        how = f"was killed by {killer}" if code < 0 else f"exited with {code}"
        return WorkerLost(
            "crash", ". Last output: ".join([f"the process {how}", *last_words]), self._progress[0]
        )
