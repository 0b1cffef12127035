"""What has been forgotten, retracted, redacted or made private, and what must go with it."""

import asyncio
from collections.abc import Sequence

from lanes.shards import dependents, withdrawing
from lanes.shards.reviving import STEP
from lanes.shards.withdrawing import Withdrawn
from lanes.storage import Storage
from lanes.system.database import batches

_PAUSE = 1.0  # In seconds. A run of changes shares one look for dependents.


class Withdrawals:
    def __init__(self, storage: Storage) -> None:
        self._storage, self._withdrawn = storage, Withdrawn()
        self._independent: set[int] = set()  # shards that only look like a message's dependents
        self._news = 0
        self._changed = asyncio.Event()
        storage.listeners.append(self._changed.set)

    def start(self) -> None:
        self._storage.supervisor.start("dependents", self._spread_news, self._wait_for_change)

    async def so_far(self) -> Withdrawn:
        storage = self._storage
        while await storage.on_log(self._withdrawn.read_some, storage.log):
            await storage.stand_aside()
        return self._withdrawn

    async def ever_stored(self, fingerprints: Sequence[bytes]) -> set[bytes]:
        storage, found = self._storage, set[bytes]()
        for batch in batches(fingerprints, 4 * STEP):
            found |= await storage.on_log(withdrawing.ever_stored, storage.log, batch)
        return found

    async def spread(self) -> None:
        """Do to each message's attachments what has been done to the message."""
        storage = self._storage
        if not (await self.so_far()).fingerprints:
            return
        await storage.catch_up()
        suspects = set(await storage.survey(dependents.suspects)) - self._independent
        for batch in batches(sorted(suspects), STEP):
            await storage.stand_aside()
            self._independent.update(
                await storage.on_log(dependents.bring_into_line, storage.log, batch)
            )

    async def _spread_news(self) -> None:
        """A search of all the index is too much to follow each of this device's own captures."""
        if (news := (await self.so_far()).news) != self._news:
            await self.spread()
            self._news = news

    async def _wait_for_change(self) -> None:
        await self._changed.wait()
        await asyncio.sleep(_PAUSE)
        self._changed.clear()
