"""What is worth telling an agent unasked. Each answer is a few candidates, the best first."""

from lanes.index.hints import failures, files, prompts
from lanes.index.hints.failures import telling_lines
from lanes.index.recalling import Found
from lanes.search.types import Filters, Query
from lanes.storage import Storage

__all__ = ["Hints", "telling_lines"]


class Hints:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    async def for_prompt(self, prompt: str, filters: Filters, is_opening: bool) -> list[Found]:
        query = self._query(prompt, filters)
        return await self._storage.read(prompts.bearing_on, query, is_opening)

    async def for_error(self, error: str, filters: Filters) -> list[Found]:
        return await self._storage.read(failures.met_before, self._query(error, filters))

    async def for_file(self, path: str, filters: Filters) -> list[Found]:
        return await self._storage.read(files.said_about, path, filters)

    def _query(self, text: str, filters: Filters) -> Query:
        return Query(text=text, filters=filters, limit=1, now=self._storage.log.world.now())
