"""What the network needs of a vault: its lanes as replicas, and a thread to work them on."""

from collections.abc import Mapping

from lanes.log import entering, members
from lanes.log.lane import Lane
from lanes.storage import Storage
from protocol.facts import Role
from protocol.pairing import Terms, Welcome


class Peering:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.listeners = storage.listeners
        self.drive = storage.on_log  # Runs one step of a sync machine, which may write to a lane.

    @property
    def lanes(self) -> Mapping[bytes, Lane]:
        return self._storage.log.lanes

    async def shards_in(self, lane: Lane) -> int:
        counts = await self._storage.peek(lambda reader: reader.search.counts(reader.db))
        return counts.get(lane.number, 0)

    async def admit(self, lane: Lane, member: bytes, device: str, role: Role) -> Welcome:
        return await self.drive(members.admit, lane, member, device, role)

    async def place(self, terms: Terms) -> entering.Placement:
        return await self.drive(entering.place, self._storage.log, terms)

    async def enter(self, terms: Terms, seed: bytes, welcome: Welcome) -> None:
        await self.drive(entering.enter, self._storage.log, terms, seed, welcome)
