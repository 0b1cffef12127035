"""Settings of the interpreter and the allocator, for a process that moves many small objects."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def tune() -> None:
    # A batch allocates thousands of objects and no cycles, so frequent collections find nothing.
    gc.set_threshold(50_000, 20, 20)
    gc.enable()
    # A thread that gave up the GIL for SQLite or libsodium otherwise waits 5 ms to get it back.
    sys.setswitchinterval(0.0005)
    if _libc and hasattr(_libc, "malloc_trim"):
        _libc.mallopt(_M_ARENA_MAX, 1)  # glibc returns little from its other arenas
        # A query makes many large arrays. Reusing their memory spares a fault for each page.
        _libc.mallopt(_M_MMAP_THRESHOLD, 16 << 20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 48 << 20)


def give_back() -> None:
    """Return what a burst of work has freed to the system."""
    if _libc and hasattr(_libc, "malloc_trim"):
        _libc.malloc_trim(0)
