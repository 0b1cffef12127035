"""The verbs that look after a whole vault: backup, restore, checking and repair."""

import asyncio
from functools import partial
from pathlib import Path

from lanes.backup import restoring, saving
from lanes.checkup import examining
from lanes.log.schema import last_row
from lanes.storage import UNCLEARED, Storage
from lanes.system.database import DatabaseError, StorageError

ANSWER_SECONDS = 5.0


class Care:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.back_up = partial(saving.save, storage)
        self.restore = partial(restoring.restore, storage)
        self.embed_anew = storage.embed_anew
        self.examine = partial(examining.examine, storage)

    @property
    def notices(self) -> list[str]:
        """What was mended lately without being asked for."""
        return self._storage.notices

    @property
    def erasure_warnings(self) -> list[str]:
        """What a forget should add, while a journal still holds what it erased."""
        return [UNCLEARED] if self._storage.has_uncleared_journals else []

    @property
    def model_problem(self) -> str:
        """Why the model that the settings name did not load, if it did not."""
        return self._storage.models.problem

    async def has_built_in_model(self) -> bool:
        return await asyncio.to_thread(lambda: self._storage.models.has_built_in)

    async def add_built_in_model(self, wheel: Path) -> None:
        await asyncio.to_thread(self._storage.models.add_built_in, wheel)
        self.embed_anew()

    async def require_sound_log(self) -> None:
        await self._storage.require_sound_log()

    async def rebuild_index(self) -> None:
        await self._storage.rebuild_index()

    async def is_log_answering(self) -> bool:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await self._storage.on_log(last_row, self._storage.log.db)
        except (TimeoutError, DatabaseError, StorageError):
            return False
        return True
