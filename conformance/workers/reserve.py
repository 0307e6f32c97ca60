"""Keeps the worker that listed a user's module, so that a run need not import the module again."""

import contextlib
from collections.abc import Iterator

from conformance.workers.process import Worker

_kept: dict[str, Worker] = {}
_keeping = False


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """Only for one command: a worker that stayed longer could hold a module that has changed."""
    global _keeping
    _keeping = True
    try:
        yield
    finally:
        _keeping = False
        clear()


def offer(module: str, worker: Worker) -> None:
    if _keeping and module not in _kept:
        _kept[module] = worker
    else:
        worker.stop()


def take(module: str) -> Worker | None:
    return _kept.pop(module, None)


def clear() -> None:
    while _kept:
        _kept.popitem()[1].stop()
