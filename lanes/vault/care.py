"""The verbs that look after a whole vault: backup, restore, checking and repair."""

import asyncio
from functools import partial

from lanes.backup import restoring, saving
from lanes.checkup import examining
from lanes.log.schema import last_row
from lanes.storage import Storage
from lanes.system.database import DatabaseError, StorageError

ANSWER_SECONDS = 5.0


class Care:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.back_up = partial(saving.save, storage)
        self.restore = partial(restoring.restore, storage)
        self.examine = partial(examining.examine, storage)

    @property
    def notices(self) -> list[str]:
        """What was mended lately without being asked for."""
        return self._storage.notices

    async def rebuild_index(self) -> None:
        await self._storage.rebuild_index()

    async def is_log_answering(self) -> bool:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._storage.on_log(last_row, self._storage.log.db)
        except (TimeoutError, DatabaseError, StorageError):
            return False
        return True
