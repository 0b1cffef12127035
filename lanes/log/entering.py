"""Entering a lane by invitation, and what becomes of this device's own personal lane."""

from msgspec import Struct

from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Membership, Source
from protocol import limits
from protocol.errors import NotAllowed, Rejected
from protocol.facts import Role, printable
from protocol.pairing import Terms, Welcome
from protocol.primitives import Identity
from protocol.roster import Member, Roster, recognise


class Placement(Struct):
    """Where an offered lane will stand among this device's lanes."""

    name: str  # what the lane will be called here
    merges: Lane | None = None  # the lane that is copied into it, and then erased
    previous: bytes | None = None  # only the inviter can say whether this key was revoked


def place(log: Log, terms: Terms) -> Placement:
    if known := log.lanes.get(terms.lane):
        return Placement(known.name, previous=_previous(known, terms))
    if terms.lane_name == PERSONAL and terms.role == Role.ADMIN:
        own = log.named(PERSONAL)
        if is_pairing(log):
            raise NotAllowed("an earlier pairing is not finished: run `memlane sync` first")
        return Placement(PERSONAL, own)
    name = terms.lane_name.strip() or "lane"
    return Placement(log.free_name(name, name_at(name, terms.inviter)))


def _previous(known: Lane, terms: Terms) -> bytes | None:
    """A copy that shares its key needs a new one. One that has taken its own names its original's,
    since the inviter may not have heard of the new one yet."""
    if known.membership.shares_key or known.identity.public == terms.member:
        return None
    original = known.membership.original
    is_in = known.role is not None and original in known.roster.members
    return original if is_in else known.identity.public


def is_pairing(log: Log) -> bool:
    """Whether a personal lane is still being copied into the one that replaces it."""
    return any(lane.name == PERSONAL and lane.membership.absorbs for lane in log.lanes.values())


def name_at(name: str, device: str) -> str:
    """Name a lane whose own name is taken here, leaving room for `free_name` to add a number."""
    return f"{name}@{printable(device).strip()}"[: limits.NAME_CHARS - 4].strip()


def enter(log: Log, terms: Terms, seed: bytes, welcome: Welcome, keep: bool = False) -> Lane:
    """With `keep`, this device's forgets do not take the shards that the lane has."""
    known = log.lanes.get(terms.lane)
    if known and not welcome.admits:
        return known
    introduced = [Member(key, printable(name), role) for key, name, role in welcome.members]
    # If the lane is here already, the inviter's word is not enough: a removed member knows its id.
    roster = known.roster if known else Roster((), lambda _: 0)
    vouching = known.introduced if known else introduced
    newcomer = Identity(seed).public
    others = [member for member in vouching if member.key != newcomer]
    if not recognise(newcomer, welcome.admits, terms.lane, roster, others):
        raise Rejected("stranger", "the inviter sent no admit that an admin of this lane signed")
    placed = place(log, terms)
    membership = Membership(
        terms.lane,
        placed.name,
        seed,
        keys=welcome.keys,
        admits=welcome.admits,
        introduced=introduced,
        absorbs=Source(placed.merges.id, True, spares_target=keep) if placed.merges else None,
    )
    return log.reenter(known, membership) if known else log.enter(membership)
