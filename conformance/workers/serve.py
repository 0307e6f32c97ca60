"""The inside of a worker: builds programs and runs cases on request."""

import contextlib
import ctypes
import gc
import importlib
import mmap
import os
import pickle
import pkgutil
import resource
import signal
import sys
import traceback
from collections.abc import Callable, Collection
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from conformance.backends.program import Blueprint
from conformance.backends.registry import REGISTRY
from conformance.backends.stages import (
    OURS,
    Runner,
    RunnerWithTraits,
    StageError,
    Traits,
    describe,
    stage,
)
from conformance.core.allocator import trim_now_and_then, tune_allocator, with_a_deep_stack
from conformance.core.dtypes import numpy_dtype
from conformance.core.errors import BrokenLibrary
from conformance.core.layouts import Operands
from conformance.workers.running import LaidOutInputs, Packed, ends_its_worker, packed_outcome

_PR_SET_PDEATHSIG = 1
_FRAMEWORKS = {library.module: library.name for library in REGISTRY.libraries}
_modules_frozen = 0
_runners: dict[int, Runner] = {}
# For a graph that takes constants: what runs it with these inputs as such.
_holding: dict[int, Callable[[Collection[str]], Runner]] = {}
_cases: list[Operands] = []
_feeds: list[LaidOutInputs] = []
_progress = memoryview(bytearray(4)).cast("i")


def main(descriptor: int, shared: int) -> None:
    global _progress
    _progress = memoryview(mmap.mmap(shared, 4)).cast("i")
    if sys.platform == "linux":
        # Even a worker that hangs in a kernel must not outlive a suite that is killed.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with contextlib.suppress(OSError):  # If memory runs out, this process is the one to go.
            Path("/proc/self/oom_score_adj").write_text("1000")
    # A crash is an ordinary finding, and a core file would land in the user's folder.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.set_inheritable(descriptor, False)
    tune_allocator()
    with_a_deep_stack(lambda: _serve(Connection(descriptor)))


def _serve(channel: Connection) -> None:
    requests: dict[str, Any] = {f.__name__: f for f in (prepare, load, run, rest, call)}
    while True:
        try:
            name, arguments = channel.recv()
        except EOFError:
            return
        try:
            with stage(OURS):  # Whatever no inner stage has named.
                channel.send(requests[name](*arguments))
        except StageError as error:
            channel.send(_broken_library(error) or error)
        except BrokenLibrary as error:
            channel.send(error)
        if name != "run":
            _settle()
            trim_now_and_then()


def prepare(code: str, dtype: str) -> None:
    with stage("load"):
        importlib.import_module(code)
        numpy_dtype(dtype)


def load(
    handle: int, keep: set[int], code: str, blueprint: Blueprint, model: bytes | None
) -> Traits:
    for old in _runners.keys() - keep:
        del _runners[old]
        _holding.pop(old, None)
    with stage("load"):
        loader = importlib.import_module(code).load
        if blueprint.constants and model:
            from conformance.backends.onnx.constants import Reloading  # It needs onnx.

            graph = Reloading(loader, blueprint, model)
            runner, _holding[handle] = graph.plain(), graph.holding
        else:
            runner = loader(blueprint, model)
        _runners[handle] = runner
    return runner.traits if isinstance(runner, RunnerWithTraits) else Traits()


def run(handle: int, pickled: bytes | None) -> list[Packed]:
    """Runs a batch, which is the last one again if none is given, until a GPU fails."""
    if pickled is not None:
        _cases[:] = pickle.loads(pickled)
        _feeds[:] = map(LaidOutInputs.of, _cases)
    plain, holding, found = _runners[handle], _holding.get(handle), []
    for index, feed in enumerate(_feeds):
        _progress[0] = index  # The suite reads here which case a crash or a hang belongs to.
        runner = holding(feed.constants) if holding and feed.constants else plain
        found.append(outcome := packed_outcome(runner, feed))
        if ends_its_worker(outcome[1], outcome[2]):
            break
        if outcome[-1]:
            _feeds[index] = LaidOutInputs.of(_cases[index])
    return found


def rest() -> None:
    for each in (_runners, _holding, _cases, _feeds):
        each.clear()


def call(step: str, function: str, *arguments: Any) -> Any:
    with stage(step):
        return pkgutil.resolve_name(function)(*arguments)


def _broken_library(error: StageError) -> BrokenLibrary | None:
    """Whether the error arose while a framework itself was being imported."""
    cause = error.__cause__
    while cause is not None:
        for frame, _ in traceback.walk_tb(cause.__traceback__):
            name = frame.f_globals.get("__name__", "")
            if frame.f_code.co_name == "<module>" and name in _FRAMEWORKS:
                return BrokenLibrary(
                    f"{_FRAMEWORKS[name]} is installed but cannot be imported: {describe(cause)}. "
                    "Repair it, or choose what does not need it with --backend and --op."
                )
        cause = cause.__cause__
    return None


def _settle() -> None:
    """Keeps the collector from walking the frameworks' millions of objects again and again."""
    global _modules_frozen
    if len(sys.modules) > _modules_frozen + 100:
        _modules_frozen = len(sys.modules)
        gc.freeze()
