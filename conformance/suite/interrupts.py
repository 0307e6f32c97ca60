"""Ctrl-C and SIGTERM: both stop a run at once, and leave its report whole."""

import contextlib
import functools
import signal
import threading
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def _handled(handler: Any, *numbers: signal.Signals) -> Iterator[None]:
    with contextlib.ExitStack() as undoing:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            undoing.callback(signal.signal, number, signal.signal(number, handler))
        yield


interrupt_on_sigterm = functools.partial(_handled, signal.default_int_handler, signal.SIGTERM)
ignored = functools.partial(_handled, signal.SIG_IGN, signal.SIGINT, signal.SIGTERM)


def stop_children() -> None:
    """pytest-xdist would wait ten seconds for each job in hand, and not know of its workers."""
    import psutil

    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
