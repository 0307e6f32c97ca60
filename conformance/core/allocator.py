"""Settings for a process that makes and drops millions of small objects and many large arrays."""

import ctypes
import gc

# Where the C library is not glibc, this does nothing.
mallopt = getattr(ctypes.CDLL(None), "mallopt", lambda option, value: 0)
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def tune_allocator() -> None:
    gc.freeze()  # Or each collection walks all that is loaded again, and hypothesis asks for many.
    gc.set_threshold(50_000, 20, 20)
    # Otherwise each large temporary goes back to the system, and is faulted in again.
    mallopt(_M_TRIM_THRESHOLD, 64 << 20)
    mallopt(_M_MMAP_THRESHOLD, 16 << 20)
