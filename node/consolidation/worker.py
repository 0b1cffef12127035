"""The queue of new shards, worked through in the background, one question at a time."""

import asyncio
import logging
from contextlib import suppress

from lanes.vault import Vault
from node.common.logs import describe
from node.consolidation import pairs
from node.consolidation.model import Model, ModelFailure

logger = logging.getLogger(__name__)
WAITING = 256
_FAULT = "consolidation"


class Consolidator:
    """Best effort: a shard that is not asked about lacks links, and nothing else."""

    def __init__(self, vault: Vault, url: str, model: str, faults: dict[str, str]) -> None:
        self._vault, self._model, self._faults = vault, Model(url, model), faults
        self._queue: asyncio.Queue[bytes] = asyncio.Queue(WAITING)

    def offer(self, shard: bytes) -> None:
        with suppress(asyncio.QueueFull):
            self._queue.put_nowait(shard)

    async def run(self) -> None:
        while True:
            try:
                await self._consolidate(await self._queue.get())
            except ModelFailure as error:
                self._fail(f"the model {error}: check consolidate_url and consolidate_model")
            except Exception as error:
                self._fail(describe(error))

    async def _consolidate(self, shard: bytes) -> None:
        vault = self._vault
        for neighbour in await vault.read(pairs.neighbours_of, shard):
            ids = (shard, neighbour)
            # Read just before it is sent: it may have become private during the last question.
            if pair := await vault.read(pairs.read_pair, ids):
                relation = await self._model.compare(pair[0].text, pair[1].text)
                self._faults.pop(_FAULT, None)
                if relation != "unrelated":
                    await vault.on_log(pairs.link, vault.log, ids, relation)

    def _fail(self, why: str) -> None:
        fault = f"new shards are stored without links, because {why}"
        if self._faults.get(_FAULT) != fault:
            logger.warning("%s", fault)
        self._faults[_FAULT] = fault
