"""The queue of new shards, worked through in the background, one question at a time."""

import asyncio
from contextlib import suppress

from lanes.system.supervisor import describe
from lanes.vault import Vault
from node.consolidation.model import Model, ModelFailure
from protocol.errors import MemlaneError

WAITING = 256
JOB = "consolidation"


class Consolidator:
    """This is best effort: a shard that is not asked about lacks links, and nothing else."""

    def __init__(self, vault: Vault, url: str, model: str) -> None:
        self._vault, self._model = vault, Model(url, model)
        self._queue: asyncio.Queue[bytes] = asyncio.Queue(WAITING)

    def offer(self, shard: bytes) -> None:
        with suppress(asyncio.QueueFull):
            self._queue.put_nowait(shard)

    def start(self) -> None:
        self._vault.supervisor.start(JOB, self._work_through, pause=0)

    async def _work_through(self) -> None:
        try:
            while True:
                await self._consolidate(await self._queue.get())
        except ModelFailure as error:
            why = f"the model {error}: {error.remedy}"
        except Exception as error:
            why = describe(error)
        raise MemlaneError(f"new shards are stored without links, because {why}")

    async def _consolidate(self, shard: bytes) -> None:
        for neighbour in await self._vault.similar(shard):
            # The texts are read only now, since one may have become private during the last answer.
            if texts := await self._vault.unlinked_texts([shard, neighbour]):
                relation = await self._model.compare(*texts)
                self._vault.supervisor.recovered(JOB)
                if relation != "unrelated":
                    await self._vault.link([shard, neighbour], relation)
