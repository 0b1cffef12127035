"""The verbs on a lane's members. A lane is given by its name on this device."""

from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from lanes.index.reader import Reader
from lanes.index.summary import Harm, HeldEnvelope, harm_in, held_envelopes
from lanes.index.views import Hit, Showing, moment
from lanes.log import copies, members
from lanes.log.past import Past, last_arrived_by
from lanes.shards import absorbing, foreseeing
from lanes.storage import Storage
from lanes.system.database import value
from protocol.errors import InvalidInput, NotAllowed
from protocol.facts import Admit, Fact, Role
from protocol.recovery import in_force
from protocol.roster import Member


class MemberView(Struct):
    name: str
    key: str
    role: str
    this_device: bool
    recovery_key: bool = False
    left: bool = False  # It took itself out, and nobody else has revoked it.
    connected: bool = False  # Only the node knows this, and `lane/members` fills it in.


class MemberList(Struct):
    lane: str
    members: list[MemberView]
    removed: list[MemberView]


class Shards(Struct):
    ids: list[bytes]
    samples: list[Hit]


class Outcome(Struct):
    """The shards that a change would take away, bring in and alter."""

    lost: Shards
    gained: Shards
    changed: Shards


class Forking(Struct):
    """A fork's options, in the log's own terms."""

    without: list[bytes]
    until: int | None
    suspects: list[str]  # These are the named members, and the devices that they invited.
    harm: Harm | None


class Members:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def of(self, name: str) -> MemberList:
        lane = self._storage.log.named(name)
        roster, found = lane.roster, MemberList(lane.name, [], [])
        for key, member in (roster.ever_admitted | roster.admitted | roster.members).items():
            is_own = key == lane.identity.public
            view = MemberView(member.name, key.hex(), member.role.name.lower(), is_own)
            view.recovery_key = key in roster.recovery_keys
            view.left = {envelope.author for envelope in roster.revokes.get(key, ())} == {key}
            (found.members if key in roster.members else found.removed).append(view)
        return found

    def others_in(self, name: str) -> list[MemberView]:
        return [m for m in self.of(name).members if not (m.this_device or m.recovery_key)]

    def recovery_keys_of(self, name: str, member: bytes) -> tuple[list[str], datetime | None]:
        """Return the recovery keys that would go with this member, and when the newest of those
        that it made and that would stay arrived here."""
        lane = self._storage.log.named(name)
        roster, going = lane.roster, members.orphans(lane, member)
        # The code with which this device recovered is known to be its owner's.
        used = {e.author for e, f in roster.facts(Admit) if f.member == lane.identity.public}
        staying = set(in_force(roster)) - set(going) - used
        made = [
            e.learned for e, f in roster.facts(Admit) if e.author == member and f.member in staying
        ]
        return [*map(roster.name_of, going)], moment(max(made)) if made else None

    def role_in(self, name: str) -> Role | None:
        return self._storage.log.named(name).role

    def revocable(self, name: str, who: str) -> tuple[Member, bool]:
        """Return the member, if this device may revoke it, and whether it is out already."""
        lane = self._storage.log.named(name)
        member = members.find_member(lane, who)
        if member.key == lane.identity.public:
            raise InvalidInput(
                f"{member.name} is this device: use `memlane lane leave`. If this home is a copy "
                "of that device's, run `memlane lane rekey` first"
            )
        members.require_admin_once(lane)
        lowerers = (e.author for e, _ in lane.roster.role_changes.get(lane.identity.public, ()))
        if lane.role is not None and member.key not in lowerers:
            lane.require(Role.ADMIN, "revoke")
        # Its own revoke does not settle the matter, since a thief could have back-dated it.
        return member, any(e.author != member.key for e in lane.roster.revokes.get(member.key, ()))

    def changeable(self, name: str, who: str) -> Member:
        """Return the member with its present role, if this device may change that."""
        lane = self._storage.log.named(name)
        key = members.find_member(lane, who).key
        members.require_changeable(lane, key)
        return lane.roster.members[key]

    def invited_by(self, name: str, member: bytes) -> list[str]:
        lane = self._storage.log.named(name)
        keys = {admit.member for e, admit in lane.roster.facts(Admit) if e.author == member}
        keys -= {lane.identity.public, member}
        return [found.name for key, found in lane.others.items() if key in keys]

    async def last_heard(self, name: str, member: bytes) -> datetime | None:
        """Return when this device stored the member's latest envelope."""
        lane = self._storage.log.named(name)
        query = "SELECT learned FROM envelope WHERE lane = ? AND author = ? ORDER BY number DESC"
        learned = await self._storage.peek(
            lambda reader: value(reader.log.db, f"{query} LIMIT 1", lane.number, member)
        )
        return None if learned is None else moment(learned)

    async def revoke(self, name: str, member: bytes) -> None:
        await self._storage.on_log(members.revoke, self._storage.log.named(name), member)

    async def rekey(self) -> None:
        await self._storage.on_log(copies.mark_shared, self._storage.log)
        await self._storage.take_own_keys()

    async def set_role(self, name: str, member: bytes, role: Role) -> None:
        await self._storage.on_log(members.set_role, self._storage.log.named(name), member, role)

    async def held(self, name: str) -> list[HeldEnvelope]:
        return await self._storage.on_log(held_envelopes, self._storage.log.named(name))

    async def accept(self, name: str, envelopes: Sequence[bytes]) -> None:
        await self._storage.on_log(members.accept, self._storage.log.named(name), envelopes)
        await self._storage.settle()

    async def decline(self, name: str, envelopes: Sequence[bytes]) -> None:
        await self._storage.on_log(members.decline, self._storage.log.named(name), envelopes)

    async def foresee(self, name: str, fact: Fact) -> Outcome:
        lane = self._storage.log.named(name)
        return await self._outcome(await self._storage.on_log(foreseeing.of_facts, lane, [fact]))

    async def forking(
        self, name: str, new_name: str, without: Sequence[str], time: int | None, mark: int | None
    ) -> Forking:
        """The moment is a `time` by this device's clock, or the `mark` that a `Harm` gave."""
        log = self._storage.log
        lane = log.named(name)
        absorbing.require_forkable(log, lane, new_name)
        keys = sorted({members.find_member(lane, who).key for who in without})
        if lane.identity.public in keys and time is mark is None:
            raise NotAllowed("that is this device's own key: give --as-of the time it was copied")

        def resolve() -> Forking:
            until = mark if time is None else last_arrived_by(log.db, lane, time) or 0
            first = value(log.db, "SELECT number FROM envelope WHERE id = ?", lane.id)
            if until is not None and until < first:
                raise InvalidInput(f"this device did not yet have lane {name} at that moment")
            suspects = map(lane.roster.name_of, Past(lane, keys, until).suspects)
            return Forking(keys, until, sorted(suspects), harm_in(log.db, lane, keys))

        return await self._storage.on_log(resolve)

    async def foresee_fork(self, name: str, options: Forking) -> Outcome:
        storage, lane = self._storage, self._storage.log.named(name)
        past = await storage.on_log(Past, lane, options.without, options.until)
        difference = foreseeing.Difference()
        row = 0 if options.without or options.until else None
        while row is not None:
            row = await storage.on_log(foreseeing.compare_some, lane, past, difference, row)
            await storage.stand_aside()
        return await self._outcome(difference)

    async def fork(self, name: str, new_name: str, options: Forking) -> None:
        storage, old = self._storage, self._storage.log.named(name)
        how = (storage.settings.device, new_name, options.without, options.until)
        await storage.on_log(absorbing.fork, storage.log, old, *how)
        await storage.settle()

    async def _outcome(self, difference: foreseeing.Difference) -> Outcome:
        def shown(reader: Reader, group: foreseeing.Group) -> Shards:
            hits = [reader.hit(trail, shard, Showing(), None) for trail, shard in group.samples]
            return Shards(sorted(group.ids), hits)

        groups = (difference.lost, difference.gained, difference.changed)
        return await self._storage.peek(lambda reader: Outcome(*(shown(reader, g) for g in groups)))
