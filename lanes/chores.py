"""What a vault does in the background: index, erase, copy lanes, and give memory back."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from lanes.index.follower import Index
from lanes.index.reader import Reader
from lanes.indexing import SETTLED
from lanes.log.lane import Lane
from lanes.shards import absorbing
from lanes.system import allocator
from lanes.system.database import release_cache, truncate_journal
from lanes.system.waiting import is_set_within
from protocol.errors import MemlaneError

if TYPE_CHECKING:
    from lanes.vault import Vault

logger = logging.getLogger(__name__)

HOUSEKEEPING_SECONDS = 5.0
RETRY_SECONDS = 3.0
ERASED_AT_ONCE = 500
TRUNCATE_TRIES = 10  # each waits briefly for readers; housekeeping tries again after that
Step = Callable[[], Awaitable[object]]


class Chores:
    def __init__(self, vault: "Vault") -> None:
        self._vault = vault
        self.faults: dict[str, str] = {}  # by chore, for `status`
        self.copied: tuple[int, int] | None = None  # entries done, and in all
        self._log_wake, self._move_wake = asyncio.Event(), asyncio.Event()
        self._erasing, self._moving = asyncio.Lock(), asyncio.Lock()
        self._journals_dirty = True  # an earlier run may have died before it truncated them
        self._rested_after: float | None = None
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        indexing = self._vault.indexing
        chores: dict[str, tuple[Step, Step]] = {
            "index": (indexing.work, indexing.wait_for_work),
            "log": (self._keep_house, lambda: is_set_within(self._log_wake, HOUSEKEEPING_SECONDS)),
            "copy": (self.finish_moves, self._move_wake.wait),
            "memory": (self._rest_if_idle, lambda: asyncio.sleep(SETTLED)),
        }
        self._tasks = [asyncio.create_task(self._repeat(name, *chores[name])) for name in chores]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def wake(self) -> None:
        lanes = list(self._vault.log.by_number.values())
        if any(lane.has_doomed for lane in lanes):
            self._log_wake.set()
        if any(lane.membership.absorbs or lane.membership.erasing for lane in lanes):
            self._move_wake.set()

    def note_fault(self, chore: str, error: Exception) -> None:
        known = isinstance(error, MemlaneError)
        fault = str(error) if known else f"internal error: {type(error).__name__}"
        if self.faults.get(chore) != fault:
            logger.error("%s: %s", chore, fault, exc_info=not known)
        self.faults[chore] = fault

    def recovered(self, chore: str) -> None:
        self.faults.pop(chore, None)

    async def erase_due(self) -> None:
        vault = self._vault
        async with self._erasing:
            self._log_wake.clear()
            for lane in list(vault.log.lanes.values()):
                lane.has_doomed = False
            while rows := await vault.on_log(vault.log.due_rows, ERASED_AT_ONCE):
                self._journals_dirty = True
                await vault.on_index(Index.purge, rows)
                await vault.on_log(vault.log.erase, rows)
            await self._clear_journals()

    async def finish_moves(self) -> None:
        """Return when no lane that has arrived is still being copied into, or erased."""
        log = self._vault.log
        async with self._moving:
            self._move_wake.clear()
            for lane in list(log.lanes.values()):
                await self._copy_into(lane)
            for lane in [lane for lane in list(log.by_number.values()) if lane.membership.erasing]:
                await self._erase_lane(lane)

    async def _copy_into(self, lane: Lane) -> None:
        vault, log = self._vault, self._vault.log
        row: int | None = 0
        while lane.membership.absorbs and lane.role is not None and row is not None:
            source = log.lanes.get(lane.membership.absorbs.lane)
            done = (self.copied[0] + absorbing.STEP_ROWS) if self.copied else 0
            self.copied = (done, max(source.entries if source else 0, done))
            row = await vault.on_log(absorbing.absorb_some, log, lane, row)
            await vault.indexing.keep_pace()
        self.copied = None

    async def _erase_lane(self, lane: Lane) -> None:
        vault = self._vault
        while await vault.on_index(Index.purge_some_of, lane):
            await vault.indexing.stand_aside()
        while await vault.on_log(vault.log.erase_some_of, lane):
            await vault.indexing.stand_aside()
        self._journals_dirty = True
        await vault.on_index(Index.rewitness)
        await self._clear_journals()

    async def _repeat(self, name: str, work: Step, wait: Step) -> None:
        while True:
            try:
                await work()
                self.recovered(name)
                await wait()
            except Exception as error:
                self.note_fault(name, error)
                await asyncio.sleep(RETRY_SECONDS)

    async def _keep_house(self) -> None:
        await self.erase_due()
        await self._vault.on_log(self._vault.log.flush_cursors)

    async def _rest_if_idle(self) -> None:
        """Once after each burst of work."""
        vault, indexing = self._vault, self._vault.indexing
        is_idle = not indexing.is_working and time.monotonic() > indexing.active_at + SETTLED
        if is_idle and self._rested_after != indexing.active_at:
            self._rested_after = indexing.active_at
            await vault.on_log(release_cache, vault.log.db)
            await vault.on_index(Index.rest)
            await vault.read(Reader.rest)
            allocator.give_back()

    async def _clear_journals(self) -> None:
        vault = self._vault
        while self._journals_dirty and await vault.on_index(Index.scrub):
            pass
        for _ in range(TRUNCATE_TRIES):
            if self._journals_dirty:
                index_done = await vault.on_index(Index.truncate_journal)
                log_done = await vault.on_log(truncate_journal, vault.log.db)
                self._journals_dirty = not (index_done and log_done)
