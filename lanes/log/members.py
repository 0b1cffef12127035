"""Changing a lane's roster from this device: admit, revoke, change a role, accept, decline."""

from collections.abc import Iterable, Sequence

from lanes.log.lane import Lane
from lanes.log.lanes import check_name
from lanes.system.database import batches
from protocol import limits, recovery, settling
from protocol.errors import InvalidInput, NotAllowed, NotFound
from protocol.facts import Accept, Admit, Fact, Retired, Revoke, Role, SetRole
from protocol.pairing import Welcome
from protocol.roster import Member

WELCOME_KEYS = 256


def admit(lane: Lane, member: bytes, device: str, role: Role) -> Welcome:
    lane.require_in_use(Role.ADMIN, "invite")
    if member in lane.roster.ever_admitted:
        raise NotAllowed("that key has been admitted before")
    name = free_name(lane.roster.members.values(), check_name(device, "device"))
    # The admit travels alone, since handshakes carry it. The keys follow in the lane.
    settled = settling.for_newcomer(lane.settle_keys())
    signed = lane.state(Admit(member, role, name), *settled).envelope
    create = lane.roster.create
    first_key = lane.key(create.first_key) if create and role != Role.KEEPER else None
    keys = [first_key, *list(lane.keys.values())[-WELCOME_KEYS:]] if first_key else []
    members = [(found.key, found.name, found.role) for found in lane.roster.devices.values()]
    return Welcome(
        [*dict.fromkeys(keys)], [*lane.admits, (signed.header, signed.signature)], members
    )


def free_name(members: Iterable[Member], wanted: str) -> str:
    taken, stem = {member.name for member in members}, wanted[: limits.NAME_CHARS - 5]
    numbered = (f"{stem}-{number}" for number in range(2, len(taken) + 2))
    return next(name for name in (wanted[: limits.NAME_CHARS], *numbered) if name not in taken)


def retiring(recovery_keys: Iterable[bytes]) -> list[Fact]:
    return [fact for key in recovery_keys for fact in (Revoke(key), Retired(key))]


def orphans(lane: Lane, member: bytes) -> list[bytes]:
    """Return the recovery keys that go when this member is an admin no longer."""
    return recovery.orphaned_by(lane.roster, member) if lane.role == Role.ADMIN else []


def find_member(lane: Lane, name_or_key: str) -> Member:
    """Look among all that were ever admitted, since a fork names a member that is already out."""
    everyone = lane.roster.ever_admitted.values()
    found = [member for member in everyone if lane.roster.name_of(member.key) == name_or_key]
    if not found and name_or_key:
        found = [member for member in everyone if member.key.hex().startswith(name_or_key.lower())]
    found = [member for member in found if member.key in lane.roster.members] or found
    if not found:
        raise NotFound(
            f"lane {lane.name} has no member {name_or_key!r}: see `memlane lane members LANE`"
        )
    if len(found) > 1:
        raise InvalidInput(f"{name_or_key!r} fits several members: give more of its key")
    return found[0]


def require_admin_once(lane: Lane) -> None:
    """An admin that was itself revoked may still revoke: that is how it contests a thief."""
    me = lane.roster.ever_admitted.get(lane.identity.public)
    if me is None or me.role != Role.ADMIN:
        lane.require(Role.ADMIN, "revoke")


def revoke(lane: Lane, member: bytes) -> None:
    if member == lane.identity.public:
        lane.require(Role.WRITER, "sign its own removal")
    else:
        require_admin_once(lane)
    lane.state(Revoke(member), *retiring(orphans(lane, member)))
    if lane.role is not None:
        lane.sealing_key()


def require_changeable(lane: Lane, member: bytes) -> None:
    lane.require(Role.ADMIN, "change a role")
    if member == lane.identity.public:
        raise NotAllowed("a device cannot change its own role: do it from another admin")
    if member in lane.roster.recovery_keys:
        raise NotAllowed("a recovery key has no other role: `memlane recovery-key` replaces it")
    if member not in lane.roster.members:
        raise NotAllowed(f"{lane.roster.name_of(member)} is out of {lane.name}: invite it again")


def set_role(lane: Lane, member: bytes, role: Role) -> None:
    require_changeable(lane, member)
    lane.state(SetRole(member, role), *retiring(orphans(lane, member) if role < Role.ADMIN else ()))
    lane.sealing_key()


def decline(lane: Lane, envelopes: Sequence[bytes]) -> None:
    """This is not signed, or a thief could use it to silence the other devices' warnings."""
    lane.remember(declined=list(dict.fromkeys([*lane.membership.declined, *envelopes])))


def accept(lane: Lane, envelopes: Sequence[bytes]) -> None:
    lane.require(Role.ADMIN, "accept")
    for batch in batches(envelopes, 8192):
        lane.state(Accept(list(batch)))
