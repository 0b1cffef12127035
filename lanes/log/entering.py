"""Entering a lane by invitation, and what becomes of this device's own personal lane."""

from msgspec import Struct

from lanes.log.keys import Membership, Source
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from protocol import limits
from protocol.errors import NotAllowed, Rejected
from protocol.facts import Role, printable
from protocol.pairing import Terms, Welcome
from protocol.primitives import Identity
from protocol.roster import Member, Roster, recognise


class Plan(Struct):
    name: str  # what the lane will be called here
    merges: Lane | None = None  # the lane that is copied into it, and then erased
    previous: bytes | None = None  # only the inviter can say whether this key was revoked


def plan(log: Log, terms: Terms) -> Plan:
    if held := log.lanes.get(terms.lane):
        return Plan(held.name, previous=held.identity.public)
    if terms.lane_name == PERSONAL and terms.role == Role.ADMIN:
        own = log.named(PERSONAL)
        if is_pairing(log):
            raise NotAllowed("an earlier pairing is not finished: run `memlane sync` first")
        if own.roster.members.keys() - {own.identity.public}:
            raise NotAllowed(
                "this device's personal lane already has other members: run `memlane invite` "
                f"here instead, and `memlane join` on {terms.inviter}"
            )
        return Plan(PERSONAL, own)
    name = terms.lane_name.strip() or "lane"
    return Plan(log.free_name(name, name_at(name, terms.inviter)))


def is_pairing(log: Log) -> bool:
    """Whether a personal lane is still being copied into the one that replaces it."""
    return any(lane.name == PERSONAL and lane.membership.absorbs for lane in log.lanes.values())


def name_at(name: str, device: str) -> str:
    """For a lane whose own name is taken here. It leaves room for `free_name`'s number."""
    return f"{name}@{printable(device).strip()}"[: limits.NAME_CHARS - 4].strip()


def enter(log: Log, terms: Terms, seed: bytes, welcome: Welcome) -> Lane:
    held = log.lanes.get(terms.lane)
    if held and not welcome.admits:
        return held
    introduced = [Member(key, printable(name), role) for key, name, role in welcome.members]
    # For a lane held already the inviter's word is not enough: a removed member knows its id.
    roster = held.roster if held else Roster((), lambda _: 0)
    vouching = held.introduced if held else introduced
    newcomer = Identity(seed).public
    others = [member for member in vouching if member.key != newcomer]
    if not recognise(newcomer, welcome.admits, terms.lane, roster, others):
        raise Rejected("stranger", "the inviter sent no admit that an admin of this lane signed")
    planned = plan(log, terms)
    membership = Membership(
        terms.lane,
        planned.name,
        seed,
        keys=welcome.keys,
        admits=welcome.admits,
        introduced=introduced,
        absorbs=Source(planned.merges.id, erase_after=True) if planned.merges else None,
    )
    return log.reenter(held, membership) if held else log.enter(membership)
