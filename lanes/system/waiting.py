"""Ways to wait without holding up the event loop."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager, suppress
from typing import TypeVar

T = TypeVar("T")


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
        """Wait for the calls that have begun, and not for later ones."""
        if self._calls:
            await asyncio.wait(self._calls.copy(), timeout=seconds)


async def is_set_within(event: asyncio.Event, seconds: float | None) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


@asynccontextmanager
async def off_the_loop(manager: AbstractContextManager[T]) -> AsyncIterator[T]:
    """Enter and leave a context on a worker thread, because doing so touches the disk."""
    entered = await asyncio.to_thread(manager.__enter__)
    try:
        yield entered
    except BaseException as error:
        await asyncio.to_thread(manager.__exit__, type(error), error, error.__traceback__)
        raise
    await asyncio.to_thread(manager.__exit__, None, None, None)
