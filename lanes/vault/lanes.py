"""The verbs on whole lanes and their members. A lane is given by its name on this device."""

from collections.abc import Collection, Sequence

from msgspec import Struct

from lanes.index.summary import HeldEnvelope, held_envelopes
from lanes.log import erasure, members
from lanes.log.lanes import PERSONAL
from lanes.shards import absorbing, forgetting
from lanes.storage import Storage
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Role
from protocol.roster import Member


class MemberView(Struct):
    name: str
    key: str
    role: str
    this_device: bool


class Members(Struct):
    lane: str
    members: list[MemberView]
    removed: list[MemberView]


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
        """Return the `lanes` of a search's filters, for these lanes or for all that are held."""
        log = self._storage.log
        chosen = [lane.number for lane in log.lanes.values() if not names or lane.name in names]
        return None if len(chosen) == len(log.by_number) else chosen

    def members(self, name: str) -> Members:
        lane = self._storage.log.named(name)
        roster, found = lane.roster, Members(lane.name, [], [])
        for key, member in (roster.ever_admitted | roster.admitted).items():
            is_own = key == lane.identity.public
            view = MemberView(member.name, key.hex(), member.role.name.lower(), is_own)
            (found.members if key in roster.members else found.removed).append(view)
        return found

    async def create(self, name: str) -> None:
        await self._storage.on_log(self._storage.log.create, name, self._storage.settings.device)

    def revocable(self, name: str, who: str) -> tuple[Member, bool]:
        """Return the member, if this device may revoke it, and whether it is out already."""
        lane = self._storage.log.named(name)
        member = members.find_member(lane, who)
        if member.key == lane.identity.public:
            raise InvalidInput(f"{member.name} is this device: use `memlane lane leave`")
        members.require_admin_once(lane)
        # Its own revoke does not settle the matter, since a thief could have back-dated it.
        return member, any(e.author != member.key for e in lane.roster.revokes.get(member.key, ()))

    async def revoke(self, name: str, member: bytes) -> None:
        await self._storage.on_log(members.revoke, self._storage.log.named(name), member)

    async def held(self, name: str) -> list[HeldEnvelope]:
        return await self._storage.on_log(held_envelopes, self._storage.log.named(name))

    async def accept(self, name: str, envelopes: Sequence[bytes]) -> None:
        await self._storage.on_log(members.accept, self._storage.log.named(name), envelopes)
        await self._storage.catch_up()

    async def fork(self, name: str, new_name: str, without: str | None) -> None:
        storage, old = self._storage, self._storage.log.named(name)
        suspect = None if without is None else members.find_member(old, without).key
        device = storage.settings.device
        await storage.on_log(absorbing.fork, storage.log, old, device, new_name, suspect)
        await storage.settle()

    async def leavable(self, name: str) -> bytes:
        await self._storage.finish_copies()
        lane = self._storage.log.named(name)
        if lane.name == PERSONAL and lane.has_arrived:
            raise NotAllowed(
                "a device cannot leave personal: `memlane lane fork personal` parts it"
            )
        return lane.id

    async def resign(self, name: str) -> None:
        """Take this device off the lane's members, if its role lets it sign that."""
        lane = self._storage.log.named(name)
        if lane.role in (Role.WRITER, Role.ADMIN):
            await self.revoke(name, lane.identity.public)

    async def leave(self, name: str) -> None:
        log = self._storage.log
        await self._storage.on_log(log.update, log.named(name), erasing=True)
        await self._storage.finish_copies()

    async def braked(self, name: str) -> list[int]:
        """Return the rows of the tombstones whose erasing waits on the brake."""
        return await self._storage.on_log(erasure.braked_rows, self._storage.log.named(name))

    async def erase(self, name: str, braked: Sequence[int]) -> None:
        await self._storage.on_log(erasure.release_brake, self._storage.log.named(name), braked)
        await self._storage.erase_due()

    async def rescue(self, name: str) -> None:
        while await self._storage.on_log(forgetting.rescue_some, self._storage.log.named(name)):
            pass
        await self._storage.catch_up()
