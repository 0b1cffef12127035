"""The verbs on recovery keys: making one, answering its holder, and recovering with it."""

from collections.abc import AsyncIterator, Sequence

from lanes.index.documents import memory_in
from lanes.log import recovering, recovery
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL
from lanes.log.reader import Trail
from lanes.log.recovering import Found
from lanes.shards.choosing import chosen_in
from lanes.shards.results import Chosen
from lanes.storage import Storage
from protocol.envelopes import Envelope
from protocol.errors import NotAllowed
from protocol.recovery import Counts, Holding, Secret, in_force
from protocol.sealing import id_key, key_id, shard_id


class Recovery:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def current(self) -> list[bytes]:
        """Return the public halves of the person's recovery keys."""
        return in_force(self._storage.log.named(PERSONAL).roster)

    async def replace(self) -> str:
        await self._storage.finish_copies()
        return await self._storage.on_log(recovery.replace_code, self._storage.log)

    # The holder's side.

    def known_keys(self) -> set[bytes]:
        lanes = self._storage.log.lanes.values()
        return {key for lane in lanes for key in lane.roster.recovery_keys}

    async def holdings(self, key: bytes) -> list[Holding]:
        lanes = self._storage.log.lanes.values()
        found = [await self._storage.on_log(recovering.holding, lane, key) for lane in lanes]
        return [each for each in found if each]

    async def census(self, lane: Lane, asked: Sequence[bytes]) -> Counts:
        async with self._storage.side_thread() as thread:
            return await thread.run(recovering.census, thread.db, lane, asked)

    async def pages(self, lane: Lane, key: bytes) -> AsyncIterator[list[Envelope]]:
        ids = await self._storage.on_log(recovering.fetchable, lane, key)
        while envelopes := await self._storage.on_log(recovering.page, lane, ids):
            del ids[: len(envelopes)]
            yield envelopes

    # The caller's side.

    @staticmethod
    def ids_in(found: Found, fingerprints: Sequence[bytes]) -> list[bytes]:
        first = next((key for key in found.keys if key_id(key) == found.holding.first_key), None)
        if first is None:
            raise NotAllowed(f"{found.terms.inviter} lacks the first key of {found.name}")
        key = id_key(first)
        return [shard_id(key, fingerprint) for fingerprint in fingerprints]

    async def live_among(self, own: Lane, found: Found, ids: Sequence[bytes]) -> Chosen:
        """Return this device's shards that have these ids in the lane that was found."""
        shards: dict[bytes, int] = {}

        def note(trail: Trail) -> None:
            if trail.lane is own and (shard := memory_in(trail)):
                shards[shard.content.fingerprint] = trail.document

        if wanted := set(ids):
            await self._storage.visit_shards(note, only=own.name)
        pairs = zip(self.ids_in(found, list(shards)), shards.values(), strict=True)
        return chosen_in(own, [number for identifier, number in pairs if identifier in wanted])

    async def enter(self, found: Found, secret: Secret, keep: bool) -> Lane:
        storage = self._storage
        how = (found, secret, storage.settings.device, keep)
        return await storage.on_log(recovering.enter, storage.log, *how)

    async def begin_copy(self, found: Found) -> Lane:
        return await self._storage.on_log(recovering.begin_copy, self._storage.log, found)

    async def finish_copy(self, found: Found, fetched: Lane) -> Lane:
        storage, log = self._storage, self._storage.log
        lane = await storage.on_log(recovering.finish_copy, log, found, storage.settings.device)
        await storage.finish_copies()
        if not fetched.membership.admits and not fetched.has_arrived:
            await storage.on_log(log.update, fetched, erasing=True)
        await storage.settle()
        return lane
