"""Keeps workers from one pool for the next, so that they need not import their libraries again."""

import atexit
import contextlib
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

from conformance.backends.stages import StageError
from conformance.workers.limits import Limits
from conformance.workers.process import Worker, WorkerLost

_MOST_KEPT = 6
_PROMPTLY = Limits(30.0)
_OF_ONE_TEST = "PYTEST_CURRENT_TEST"


@dataclass
class _Reserve:
    """`kept` has the oldest first. Lasting workers were started in those `surroundings`."""

    kept: dict[str, Worker] = field(default_factory=dict)
    is_open: bool = False
    is_lasting: bool = False
    surroundings: object = None


_reserve = _Reserve()


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """For one command: the worker that listed a user's module goes on to run it."""
    clear()
    _reserve.is_open = True
    try:
        yield
    finally:
        _reserve.is_open = False
        clear()


@contextlib.contextmanager
def lasting(setup: object = None) -> Iterator[None]:
    """All workers stay for the next call in this process, unless a new one would be any different.

    It would under another `setup`, since a provider reads some switches only once.
    """
    environment = {name: value for name, value in os.environ.items() if name != _OF_ONE_TEST}
    # A worker is killed when the thread that started it ends.
    surroundings = environment, threading.current_thread(), setup
    if surroundings != _reserve.surroundings:
        clear()
    _reserve.surroundings, _reserve.is_open, _reserve.is_lasting = surroundings, True, True
    try:
        yield
    finally:
        _reserve.is_open = _reserve.is_lasting = False


def is_lasting() -> bool:
    return _reserve.is_lasting


def offer(name: str, worker: Worker) -> None:
    if not (_reserve.is_open and worker.is_idle) or name in _reserve.kept:
        worker.stop()
        return
    with contextlib.suppress(WorkerLost):
        worker.rest(_PROMPTLY)
        _reserve.kept[name] = worker
    for oldest in [*_reserve.kept][:-_MOST_KEPT]:
        _reserve.kept.pop(oldest).stop()


def take(name: str, use_cache: bool) -> Worker | None:
    worker = _reserve.kept.pop(name, None) if _reserve.is_open else None
    if worker is None or not _reserve.is_lasting:
        return worker
    with contextlib.suppress(WorkerLost, StageError):
        call = ("load", "conformance.workers.lasting:resume", os.getcwd())
        if worker.use_cache == use_cache and worker.ask("call", *call, limits=_PROMPTLY):
            return worker
    worker.stop()
    return None


@atexit.register
def clear() -> None:
    while _reserve.kept:
        _reserve.kept.popitem()[1].stop()


os.register_at_fork(after_in_child=_reserve.kept.clear)  # They stay the parent's.
