"""The verbs on whole lanes. A lane is given by its name on this device."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from lanes.index.documents import memory_in
from lanes.index.reader import Reader
from lanes.index.views import Hit, Showing
from lanes.log import erasure, members
from lanes.log.lanes import PERSONAL
from lanes.log.reader import Trail
from lanes.search.types import Filters
from lanes.shards import copying, forgetting, hiding, reviving
from lanes.shards.choosing import chosen_in
from lanes.shards.results import SAMPLES, Chosen
from lanes.shards.reviving import STEP
from lanes.shards.writing import id_in, trails_of
from lanes.storage import Storage
from lanes.system.database import batches
from protocol.errors import NotAllowed
from protocol.facts import Role
from protocol.merge import merge


class Leaving(Struct):
    shards: Chosen
    entries: int
    is_last_admin: bool
    own_work: Chosen  # what this device wrote there and `personal` lacks, chosen for `personal`


class Waiting(Struct):
    braked: Chosen  # Its numbers are the log rows of tombstones.
    erased: int  # shards that went at once, before the brake came on
    forgotten_on: list[str] = []  # the devices that wrote the tombstones
    samples: list[Hit] = []
    hidden: list[int] = []  # shards that a join or restore put into a hidden lane


class Lanes:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self.finish_copies = storage.finish_copies

    @property
    def copied(self) -> tuple[int, int] | None:
        """The entries done and in all, while one lane is being copied into another."""
        return self._storage.copied

    def id_of(self, name: str) -> bytes:
        return self._storage.log.named(name).id

    def require(self, name: str, role: Role, action: str) -> None:
        self._storage.log.named(name).require(role, action)

    def numbers(self, names: Collection[str] | None) -> list[int] | None:
        """Return the `lanes` of a search's filters, for these lanes or for all but hidden ones."""
        log = self._storage.log
        chosen = [
            lane.number
            for lane in log.lanes.values()
            if (lane.name in names if names else not lane.membership.hidden)
        ]
        return None if len(chosen) == len(log.by_number) else chosen

    async def create(self, name: str) -> None:
        await self._storage.on_log(self._storage.log.create, name, self._storage.settings.device)

    async def leaving(self, name: str) -> Leaving:
        storage = self._storage
        await storage.settle()
        lane, own = storage.log.named(name), storage.log.named(PERSONAL)
        if lane.name == PERSONAL and lane.has_arrived:
            raise NotAllowed(
                "a device cannot leave personal: `memlane lane fork personal` parts it"
            )
        entries, shards, written = lane.entries, chosen_in(lane), []

        def note(trail: Trail) -> None:
            if trail.lane is lane and (shard := memory_in(trail)):
                shards.numbers.append(trail.document)
                if shard.capture.author == lane.identity.public:
                    written.append((id_in(own, shard.content.fingerprint), trail.document))

        await storage.visit_shards(note, only=lane.name)
        only_here: list[int] = []
        for batch in batches(written, STEP):
            known = await storage.on_log(trails_of, own, [identifier for identifier, _ in batch])
            only_here += [number for identifier, number in batch if identifier not in known]
        admins = [key for key, member in lane.roster.devices.items() if member.role == Role.ADMIN]
        is_last_admin = admins == [lane.identity.public]
        return Leaving(shards, entries, is_last_admin, chosen_in(own, only_here))

    async def keep_own(self, own_work: Chosen) -> None:
        storage = self._storage
        for numbers in batches(own_work.numbers, STEP):
            await storage.on_log(copying.share, storage.log, numbers, own_work.lane, bool)

    async def keep_withdrawals(self, name: str) -> None:
        """Note in `personal` what this device wrote only in that lane and has withdrawn. Without
        the lane's tombstones and retractions, a scan would import those messages again."""
        storage, lane = self._storage, self._storage.log.named(name)
        own = storage.log.named(PERSONAL)
        if lane is own or lane.membership.hidden or (own.role or Role.KEEPER) < Role.WRITER:
            return
        for rows in batches(await storage.on_log(forgetting.withdrawing_rows, lane), STEP):
            await storage.on_log(forgetting.remember_withdrawn, lane, rows, own)

    async def stop_writing(self, name: str, entries: int, resign: bool) -> bool:
        """Begin to leave, unless the lane no longer has just this many entries. With `resign`,
        a writer first takes itself off the members, for its peers to hear before `leave`."""
        log, lane = self._storage.log, self._storage.log.named(name)

        def stop() -> bool:
            if lane.entries != entries:
                return False
            if resign and lane.role in (Role.WRITER, Role.ADMIN):
                members.revoke(lane, lane.identity.public)
            else:
                log.update(lane, erasing=True)
            return True

        return await self._storage.on_log(stop)

    async def leave(self, lane_id: bytes) -> None:
        log = self._storage.log
        if lane := log.lanes.get(lane_id):
            await self._storage.on_log(log.update, lane, erasing=True)
        await self._storage.finish_copies()

    async def unsearchable(self) -> tuple[list[str], list[str]]:
        """Return the lanes that this device cannot read, and those whose brake is keeping text."""
        lanes = list(self._storage.log.lanes.values())
        readable = [lane for lane in lanes if lane.id_key]
        braked = [
            each.name for each in readable if await self._storage.on_log(erasure.is_braking, each)
        ]
        return [lane.name for lane in lanes if not lane.id_key], braked

    async def waiting(self, name: str, showing: Showing) -> Waiting:
        """Return what is hidden in this lane, and can still be erased or rescued."""
        storage, lane = self._storage, self._storage.log.named(name)
        await storage.settle()
        rows = await storage.on_log(erasure.braked_rows, lane)
        found = Waiting(
            chosen_in(lane, rows), await storage.on_log(erasure.erased_before_brake, lane)
        )
        found.forgotten_on = await storage.on_log(erasure.authors_of, lane, rows)
        shown: list[int] = []
        for batch in batches(rows, STEP):  # A sample must not show what a redaction took out.
            shown += sorted(set(batch) - await self.redacting(name, batch))
            if len(shown) >= SAMPLES:
                break
        kept = await storage.on_log(reviving.braked_trails, lane, shown[:SAMPLES])
        live = [(trail, shard) for trail in kept if (shard := merge(trail.entries))]
        found.samples = await storage.peek(lambda r: [r.hit(*each, showing, None) for each in live])
        for hidden in hiding.hidden_lanes(storage.log) if lane.name == PERSONAL else ():
            every = Filters(lanes=[hidden.number], retracted=True)
            found.hidden += await storage.survey(_numbers, every)
        return found

    async def redacting(self, name: str, tombstone_rows: Sequence[int]) -> set[int]:
        """Return those of the tombstones whose shard lives on, with some text redacted."""
        storage, lane, found = self._storage, self._storage.log.named(name), set[int]()
        for batch in batches(tombstone_rows, STEP):
            found.update(await storage.on_log(reviving.redacting_among, lane, batch))
        return found

    async def erase(self, waiting: Waiting) -> None:
        storage, lane = self._storage, self._storage.log.named(waiting.braked.lane)
        await storage.on_log(erasure.release_brake, lane, waiting.braked.numbers)
        await self._drop_hidden(waiting)

    async def rescue(self, waiting: Waiting) -> None:
        storage, lane = self._storage, self._storage.log.named(waiting.braked.lane)
        for rows in batches(waiting.braked.numbers, STEP):
            await storage.on_log(reviving.rescue, lane, rows)
        for numbers in batches(waiting.hidden, STEP):
            kept = await storage.on_log(storage.log.reader.documents, numbers)
            await storage.on_log(reviving.revive, lane, kept)
        await self._drop_hidden(waiting)

    async def rescue_hidden(self) -> None:
        waiting = await self.waiting(PERSONAL, Showing())
        waiting.braked.numbers = []
        await self.rescue(waiting)

    async def _drop_hidden(self, waiting: Waiting) -> None:
        for lane in hiding.hidden_lanes(self._storage.log) if waiting.hidden else ():
            await self.leave(lane.id)
        await self._storage.settle()


def _numbers(reader: Reader, filters: Filters) -> list[int]:
    return reader.search.timeline(reader.db, filters, "event", 2**31)
