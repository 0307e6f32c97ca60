"""Settings for a process that makes and drops millions of small objects and many large arrays."""

import ctypes
import gc
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Where the C library is not glibc, these do nothing.
mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda option, value: 0)
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda pad: 0)
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_SECONDS_BETWEEN_TRIMS = 2.0
_trimmed = time.monotonic()


def tune_allocator() -> None:
    gc.freeze()  # Or each collection walks all that is loaded again, and hypothesis asks for many.
    gc.set_threshold(50_000, 20, 20)
    # Otherwise each large temporary goes back to the system, and is faulted in again.
    mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    mallopt(_M_MMAP_THRESHOLD, 16 << 20)


def with_a_deep_stack(function: Callable[[], T]) -> T:
    """CPython keeps frames in 16 kB blocks, and maps a new one at each call that crosses a block's end.
    A frame this large gets a block of 1 MB, and leaves half of it to the frames below.
    """
    return function()


with_a_deep_stack.__code__ = with_a_deep_stack.__code__.replace(co_stacksize=1 << 16)


def trim_now_and_then() -> None:
    """Gives freed memory back, or each process would stay as large as its largest job made it."""
    global _trimmed
    if (now := time.monotonic()) > _trimmed + _SECONDS_BETWEEN_TRIMS:
        _trimmed = now
        _malloc_trim(ctypes.c_size_t(0))
