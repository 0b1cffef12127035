"""One tenant's vault: opened when it is needed, and closed when it has been idle."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from filelock import FileLock, Timeout

from lanes.system.supervisor import describe
from lanes.system.waiting import off_the_loop
from lanes.vault import Vault
from node.client.launcher import node_lock
from protocol.errors import MemlaneError

IDLE_SECONDS = 300.0


class HasVault(Protocol):
    @property
    def vault(self) -> Vault: ...


C = TypeVar("C", bound=HasVault)  # what the tenant's requests are run as


class TenantMemory(Generic[C]):
    def __init__(self, folder: Path, new_caller: Callable[[Path], C]) -> None:
        self._folder, self._new_caller = folder, new_caller
        self._caller: C | None = None
        self._opened = AsyncExitStack()
        self._changing = asyncio.Lock()  # held while opening or closing
        self._users: set[asyncio.Task[Any]] = set()
        self._idling: asyncio.Task[None] | None = None
        self._last_faults: list[str] = []  # why it did not open, or what was failing when it closed

    @property
    def faults(self) -> list[str]:
        return (
            [*self._caller.vault.supervisor.faults.values()] if self._caller else self._last_faults
        )

    def embed_anew(self) -> None:
        """A closed vault looks for work by itself when it next opens."""
        if self._caller:
            self._caller.vault.care.embed_anew()

    @asynccontextmanager
    async def use(self) -> AsyncIterator[C]:
        """The vault stays open until the block ends."""
        task = asyncio.current_task()
        assert task
        self._users.add(task)
        try:
            async with self._changing:
                try:
                    self._caller = self._caller or await self._open()
                except Exception as error:
                    self._last_faults = [describe(error, trace=False)]
                    raise
            yield self._caller
        finally:
            self._users.discard(task)
            self._stop_idling()
            self._idling = asyncio.create_task(self._close_when_idle())

    async def evict(self) -> None:
        """End the requests that are under way too: an export or a stream may last for hours."""
        users = list(self._users)
        for task in users:
            task.cancel()
        await asyncio.gather(*users, return_exceptions=True)
        self._stop_idling()
        await self._close()

    async def _open(self) -> C:
        for folder in (self._folder.parent, self._folder):
            await asyncio.to_thread(folder.mkdir, mode=0o700, exist_ok=True)
        caller = self._new_caller(self._folder)
        async with AsyncExitStack() as opening:
            try:  # the folder is a whole home, so a node could be started in it
                await opening.enter_async_context(off_the_loop(self._lock()))
            except Timeout:
                raise MemlaneError("another node is using this memory: tell its owner") from None
            await opening.enter_async_context(caller.vault)
            self._opened = opening.pop_all()
        return caller

    def _lock(self) -> FileLock:
        """It is taken and released on different threads."""
        return FileLock(node_lock(self._folder).lock_file, 0, 0o600, thread_local=False)

    async def _close(self) -> None:
        async with self._changing:
            if not self._users:
                self._last_faults, self._caller = self.faults, None
                await self._opened.aclose()

    async def _close_when_idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        await asyncio.shield(self._close())

    def _stop_idling(self) -> None:
        if self._idling:
            self._idling.cancel()
