"""Lets a read go first in the middle of another thread's long step.

All threads share the interpreter's lock. A read gives it up hundreds of times, for SQLite and for
numpy, and waits each time to get it back, so beside a busy thread it hardly moves. The lock is the
process's, and so is this state.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

LONG = 0.01  # Work that has run for this many seconds is no short request.
LONGEST_PAUSE = 0.2

_urgent: set[threading.Event] = set()  # Each is set when its work is done.


class _Turn(threading.local):
    ends = inf  # From this time on, the thread's work gives way.


_turn = _Turn()


@contextmanager
def ordinary() -> Iterator[None]:
    """Mark work that gives way once it has proved to be long."""
    with _turn_until(time.monotonic() + LONG):
        yield


@contextmanager
def urgent() -> Iterator[None]:
    """Mark work that never gives way, and for which long work pauses."""
    _urgent.add(done := threading.Event())
    try:
        with _turn_until(inf):
            yield
    finally:
        _urgent.remove(done)
        done.set()


def give_way() -> None:
    """Wait for the urgent work that has begun. The caller then runs for as long as it waited, so
    that constant reads cannot starve it."""
    if _urgent and (started := time.monotonic()) > _turn.ends:
        for done in _urgent.copy():
            done.wait(started + LONGEST_PAUSE - time.monotonic())
        _turn.ends = 2 * time.monotonic() - started


@contextmanager
def _turn_until(ends: float) -> Iterator[None]:
    before, _turn.ends = _turn.ends, ends
    try:
        yield
    finally:
        _turn.ends = before
