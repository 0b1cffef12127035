"""The node's event loop, which is of the same kind on every system."""

import asyncio
import selectors
import sys
import time
from itertools import islice
from select import select

_SOCKETS_PER_SELECT = 500  # Windows takes at most 512.
_POLL_SECONDS = 0.005


def new_event_loop() -> asyncio.AbstractEventLoop:
    """Windows's default loop reads and writes past the socket's methods, where a link's bytes are
    counted. It also closes a listening socket when one caller resets its connection."""
    return asyncio.SelectorEventLoop(AnySizeSelector() if sys.platform == "win32" else None)


class AnySizeSelector(selectors.SelectSelector):
    """Too many sockets for one `select` are polled in turns. They would otherwise end the loop."""

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        if len(self.get_map()) <= _SOCKETS_PER_SELECT:
            return super().select(timeout)
        ready, keys = [], iter(self.get_map().values())
        while some := [*islice(keys, _SOCKETS_PER_SELECT)]:
            reading = [key.fd for key in some if key.events & selectors.EVENT_READ]
            writing = [key.fd for key in some if key.events & selectors.EVENT_WRITE]
            readable, writable, failed = map(set, select(reading, writing, writing, 0))
            writable |= failed  # This is how Windows reports a connection that was refused.
            for key in some:
                events = selectors.EVENT_READ * (key.fd in readable)
                events |= selectors.EVENT_WRITE * (key.fd in writable)
                ready += [(key, events)] if events else []
        if not ready:
            time.sleep(_POLL_SECONDS if timeout is None else min(max(timeout, 0), _POLL_SECONDS))
        return ready
