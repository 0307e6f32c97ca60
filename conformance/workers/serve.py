"""The inside of a worker: builds programs and runs cases on request."""

import contextlib
import ctypes
import gc
import importlib
import os
import pickle
import resource
import signal
import sys
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from conformance.backends.stages import POISON, Runner, StageError, describe, stage
from conformance.case import Case
from conformance.outcome import Outcome
from conformance.program import Program, Variant

_LIBC = ctypes.CDLL(None)
_M_PERTURB = -6
_PR_SET_PDEATHSIG = 1
_modules_frozen = 0
_runners: dict[int, Runner] = {}


def main(descriptor: int) -> None:
    if sys.platform == "linux":
        # Even a worker that hangs in a kernel must not outlive a suite that is killed.
        _LIBC.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with contextlib.suppress(OSError):  # If memory runs out, this process is the one to go.
            Path("/proc/self/oom_score_adj").write_text("1000")
    # A crash is an ordinary finding, and a core file would land in the user's folder.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(descriptor, False)
    gc.set_threshold(50_000, 20, 20)
    channel = Connection(descriptor)
    requests: dict[str, Any] = {"source": source, "load": load, "run": run, "call": call}
    while True:
        try:
            name, arguments = channel.recv()
        except EOFError:
            return
        try:
            for reply in requests[name](*arguments):
                channel.send(reply)
        except StageError as error:
            channel.send(error)
        if name != "run":
            _settle()


def source(name: str, variant: Variant, example: Case, opset: int | None) -> Iterator[bytes]:
    with stage("export"):
        module = _backend("graph" if name == "graph" else "exporters")
    yield getattr(module, name)(variant, example, opset)


def load(handle: int, keep: set[int], program: Program, model: bytes | None) -> Iterator[None]:
    for old in _runners.keys() - keep:
        del _runners[old]
    with stage("load"):
        _runners[handle] = _backend(program.target.backend.runtime).load(program, model)
    yield None


def run(handle: int, pickled: bytes) -> Iterator[Outcome]:
    """Replies case by case, so that the suite knows which one a crash or a hang belongs to."""
    for case in pickle.loads(pickled):
        yield _outcome(_runners[handle], case)


def call(module: str, function: str, *arguments: Any) -> Iterator[Any]:
    with stage("load"):
        result = getattr(_backend(module), function)(*arguments)
    yield result


def _settle() -> None:
    """Keeps the collector from walking the frameworks' millions of objects again and again."""
    global _modules_frozen
    if len(sys.modules) > _modules_frozen + 100:
        _modules_frozen = len(sys.modules)
        gc.freeze()


def _backend(name: str) -> Any:
    return importlib.import_module(f"conformance.backends.{name}")


def _outcome(runner: Runner, case: Case) -> Outcome:
    arrays = case.arrays()
    before = {name: (array.shape, array.tobytes()) for name, array in arrays.items()}
    try:
        _poison_fresh_memory(True)
        outputs = tuple(runner(arrays))
    except Exception as error:
        return Outcome.failed(error, describe(error))
    finally:
        _poison_fresh_memory(False)
    changed = tuple(name for name, a in arrays.items() if (a.shape, a.tobytes()) != before[name])
    return Outcome(outputs, changed=changed)


def _poison_fresh_memory(on: bool) -> None:
    """Runtimes allocate their own outputs. With glibc, malloc fills them for us."""
    if hasattr(_LIBC, "mallopt"):
        _LIBC.mallopt(_M_PERTURB, POISON ^ 0xFF if on else 0)
