"""The verbs on a lane's members. A lane is given by its name on this device."""

from collections.abc import Sequence

from msgspec import Struct

from lanes.index.summary import HeldEnvelope, held_envelopes
from lanes.log import members
from lanes.shards import absorbing
from lanes.storage import Storage
from protocol.errors import InvalidInput
from protocol.roster import Member


class MemberView(Struct):
    name: str
    key: str
    role: str
    this_device: bool


class MemberList(Struct):
    lane: str
    members: list[MemberView]
    removed: list[MemberView]


class Members:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def of(self, name: str) -> MemberList:
        lane = self._storage.log.named(name)
        roster, found = lane.roster, MemberList(lane.name, [], [])
        for key, member in (roster.ever_admitted | roster.admitted).items():
            is_own = key == lane.identity.public
            view = MemberView(member.name, key.hex(), member.role.name.lower(), is_own)
            (found.members if key in roster.members else found.removed).append(view)
        return found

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
