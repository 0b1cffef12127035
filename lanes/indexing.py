"""When the index works: keywords first, and the rest when no request is coming."""

import asyncio
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from lanes.index.follower import Index
from lanes.system.waiting import is_set_within
from protocol.errors import MemlaneError

if TYPE_CHECKING:
    from lanes.vault import Vault

GATHERING = 0.02  # seconds; a request that needs the index current brings it up to date by itself
QUIET = 0.05  # without a request, after which embedding may take the index's thread
LONGEST_DEFERRAL = 0.5  # under constant requests it still takes a step this often
SETTLED = 2.0
WRITE_PRIORITY = 0.004  # how long a request waits for an arrival, or for a push to peers
READ_PRIORITY = 0.2  # how long other work waits for a read, with which it would share the GIL
OPENING_ROWS = 20_000  # a backlog this short is worth waiting for, to give whole answers
PACE_ENTRIES = 2000


class Indexing:
    def __init__(self, vault: "Vault") -> None:
        self._vault = vault
        self.accessed: list[int] = []  # documents that were read, and are not counted yet
        self.active_at = self._asked_at = self._long_work_at = 0.0
        self.is_working = self._behind = True
        self._wake, self._stepping = asyncio.Event(), asyncio.Lock()

    @property
    def is_failing(self) -> bool:
        return "index" in self._vault.chores.faults

    def wake(self) -> None:
        self._behind, self.active_at = True, time.monotonic()
        self._wake.set()

    def note_request(self) -> None:
        self.active_at = self._asked_at = time.monotonic()

    async def let_writes_finish(self) -> None:
        self.note_request()
        await self._vault.writes.wait(WRITE_PRIORITY)

    async def open(self) -> None:
        with suppress(MemlaneError):
            await self._vault.on_index(Index.catch_up_if_near, OPENING_ROWS)

    async def catch_up(self) -> None:
        """Return when all that the log holds now is searchable."""
        vault = self._vault
        goal = await vault.read(lambda reader: reader.index.goal(reader.log.db))
        while not vault.index.has_reached(goal) and await self._step():
            pass

    async def nearly_catch_up(self) -> None:
        """Let what has just arrived be found, without ever waiting for a long backlog."""
        await self.let_writes_finish()
        if self._behind and not self._vault.index.is_busy:
            await self.refresh()

    async def refresh(self) -> None:
        try:
            await self._vault.on_index(Index.refresh)
        except MemlaneError as error:  # what is indexed can still be read
            self._vault.chores.note_fault("index", error)
            self.wake()

    async def stand_aside(self) -> None:
        """Between the steps of long work: let reads pass, and keep embedding for later."""
        self._long_work_at = time.monotonic()
        await self._vault.reads.wait(READ_PRIORITY)

    async def keep_pace(self) -> None:
        """Between long writes: stand aside, and index what was just sealed."""
        await self.stand_aside()
        lanes = list(self._vault.log.lanes.values())
        while any(len(lane.just_sealed) > PACE_ENTRIES for lane in lanes):
            if not await self._step():
                for lane in lanes:
                    lane.just_sealed.clear()

    async def work(self) -> None:
        """Until there is nothing left to do."""
        stepped_at, self.is_working = time.monotonic(), True
        self._wake.set()
        while self.is_working:
            if self._wake.is_set():
                if time.monotonic() < self._asked_at + GATHERING:
                    await asyncio.sleep(GATHERING)
                self._wake.clear()
                while await self._step():
                    stepped_at = time.monotonic()
                self._behind = self._wake.is_set()
            now = time.monotonic()
            is_quiet = now > max(self.active_at + QUIET, self._long_work_at + LONGEST_DEFERRAL)
            if not is_quiet and now - stepped_at < LONGEST_DEFERRAL:
                await is_set_within(self._wake, QUIET)
                continue
            await self._vault.reads.wait(READ_PRIORITY)
            accessed, self.accessed = self.accessed, []
            self.is_working = await self._vault.on_index(Index.improve, accessed)
            stepped_at = time.monotonic()

    async def wait_for_work(self) -> None:
        if not await is_set_within(self._wake, SETTLED):
            await self._vault.on_index(Index.truncate_journal)  # it may hold what became secret
            while not await is_set_within(self._wake, 60) and not self.accessed:
                pass

    async def _step(self) -> bool:
        """One at a time, so that no request waits behind several."""
        async with self._stepping:
            await self._vault.reads.wait(READ_PRIORITY)
            if self._vault.index.awaited:
                await self._vault.on_index(Index.refresh)
            stepped = await self._vault.on_index(Index.step)
            self._vault.chores.recovered("index")
            return stepped
