"""Bounded waits: for an event, and for calls that are under way."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress


class UnderWay:
    def __init__(self) -> None:
        self._calls: set[asyncio.Future[None]] = set()

    @contextmanager
    def one(self) -> Iterator[None]:
        done = asyncio.get_running_loop().create_future()
        self._calls.add(done)
        try:
            yield
        finally:
            self._calls.remove(done)
            done.set_result(None)

    async def wait(self, seconds: float) -> None:
        """For those that have begun, and not for later ones."""
        if self._calls:
            await asyncio.wait(self._calls.copy(), timeout=seconds)


async def is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
