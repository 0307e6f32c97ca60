"""Ctrl-C and SIGTERM: both stop a run at once, and leave its report whole."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


def interrupt_on_sigterm() -> Callable[[], None]:
    """Returns the function that undoes it."""
    return _handle([signal.SIGTERM], signal.default_int_handler)


@contextlib.contextmanager
def ignored() -> Iterator[None]:
    restore = _handle([signal.SIGINT, signal.SIGTERM], signal.SIG_IGN)
    try:
        yield
    finally:
        restore()


def stop_children() -> None:
    """pytest-xdist would wait ten seconds for each job in hand, and not know of its workers."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()


def _handle(numbers: list[signal.Signals], handler: Any) -> Callable[[], None]:
    allowed = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if allowed}

    def restore() -> None:
        for number, old in before.items():
            signal.signal(number, old)

    return restore
