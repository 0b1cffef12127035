"""What the network needs of a vault: its lanes as replicas, and a thread to work them on."""

from collections.abc import Mapping, Sequence

from lanes.log import entering, members
from lanes.log.lane import Lane
from lanes.shards import absorbing, reviving
from lanes.shards.choosing import chosen_in
from lanes.shards.results import Chosen
from lanes.storage import Storage
from protocol.facts import Role
from protocol.generations import LAST_GENERATION
from protocol.pairing import MOST_COMPARED, Compare, Comparison, PairingRefused, Terms, Welcome


class Peering:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.listeners = storage.listeners
        self.drive = storage.on_log  # Runs one step of a sync machine, which may write to a lane.
        self.stand_aside = storage.stand_aside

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

    async def enter(self, terms: Terms, seed: bytes, welcome: Welcome, keep: bool) -> None:
        def enter() -> None:
            lane = entering.enter(log, terms, seed, welcome, keep)
            if lane.membership.absorbs and not lane.end:
                absorbing.set_apart(log)

        log = self._storage.log
        await self.drive(enter)

    async def forgotten_in(self, lane: Lane) -> list[bytes]:
        found = await self._storage.survey(lambda reader: reviving.forgotten_in(reader.log, lane))
        return list(found)[:MOST_COMPARED]

    async def live_among(self, lane: Lane, fingerprints: Sequence[bytes]) -> Chosen:
        forgotten = dict.fromkeys(fingerprints, LAST_GENERATION)
        live = await self._storage.survey(lambda r: reviving.live_among(r.log, lane, forgotten))
        return chosen_in(lane, live)

    async def compare(self, lane_id: bytes, asked: Compare) -> Comparison:
        if (lane := self.lanes.get(lane_id)) is None:
            raise PairingRefused("failed")
        return Comparison(
            await self.forgotten_in(lane) if asked.has_shards else [],
            len((await self.live_among(lane, asked.forgotten)).numbers),
            await self.shards_in(lane),
            [member.name for member in lane.roster.devices.values()],
        )

    async def note_twin(self, lane: Lane) -> None:
        """Another running node has this lane's key, and this one is to give way."""
        if self.lanes.get(lane.id) is lane:
            await self.drive(lane.remember, shares_key=True)
            await self._storage.take_own_keys()

    async def note_original(self, lane: Lane) -> None:
        """The device that this one was copied from is in use, and knows of the new key."""
        if self.lanes.get(lane.id) is lane:
            await self.drive(lane.remember, original=None)
