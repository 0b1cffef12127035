"""When a key that is out loses its last power on a node, which is to revoke.

A removed admin's revoke has to count for a while, because it may be the owner's answer to a thief.
It must not count for ever, or any old key could empty the lane. No signature can show when it was
made, so each node decides for itself: it *settles* the key, and notes which of that key's
envelopes it had heard by then. The rest are late, and have no effect.
"""

from collections.abc import Collection, Sequence

from protocol import limits
from protocol.envelopes import facts_of, read_header
from protocol.facts import Revoke, Role, Settled
from protocol.roster import Heard, Roster, RosterEnvelope, SignedHeader

CONTEST_PERIOD = 7 * 86_400_000_000


def out_of_power(roster: Roster) -> set[bytes]:
    """Return the keys that are not members, and the former admins that still are."""
    return {
        key
        for key, ever in roster.ever_admitted.items()
        if key not in roster.members or roster.members[key].role < ever.role == Role.ADMIN
    }


def settle(roster: Roster, keys: Collection[bytes]) -> Heard:
    heard: dict[bytes, list[bytes]] = {key: [] for key in sorted(keys) if key not in roster.settled}
    for envelope in (*roster.envelopes, *roster.notices):
        if envelope.author in heard and envelope.changes_members:
            heard[envelope.author].append(envelope.id)
    return {**roster.settled, **heard}


def settle_by_time(roster: Roster, now: int) -> Heard:
    """Settle the keys that have been out of power for the whole of the contest period."""
    if not (unsettled := out_of_power(roster) - roster.settled.keys()):
        return roster.settled
    old, notices = (
        [envelope for envelope in found if envelope.learned <= now - CONTEST_PERIOD]
        for found in (roster.envelopes, roster.notices)
    )
    then = Roster(old, roster.ancestry, roster.settled, notices)
    return settle(roster, unsettled & out_of_power(then))


def hear_members(before: Roster, after: Roster, arrived: Sequence[RosterEnvelope]) -> Heard:
    """A settled key may be made an admin again, and one that was only lowered may still leave."""
    heard = dict(after.settled)
    for envelope in (envelope for envelope in arrived if envelope.id in after.late):
        key = envelope.author
        roles = [roster.members[key].role for roster in (before, after) if key in roster.members]
        if Role.ADMIN in roles or (roles and list(envelope.facts) == [Revoke(key)]):
            heard[key] = [*heard[key], envelope.id]
    return heard


def inherit(roster: Roster, admit: SignedHeader) -> Heard:
    """Settle the keys that this device's inviter had. What is stored here already stays heard."""
    facts = facts_of(read_header(admit[0]))
    listed = dict(pair for fact in facts if isinstance(fact, Settled) for pair in fact.keys)
    settled = dict(settle(roster, listed))
    for key in listed.keys() - roster.settled.keys():
        settled[key] = list(dict.fromkeys([*settled[key], *listed[key]]))
    return settled


def for_newcomer(settled: Heard) -> list[Settled]:
    """A newcomer gets the whole log at once, so only its inviter can tell it what came late."""
    keys, room = [], limits.SETTLED_IDS
    for key, heard in sorted(settled.items(), key=lambda item: len(item[1])):
        if (room := room - 1 - len(heard)) >= 0:
            keys.append((key, list(heard)))
    return [Settled(keys)] if keys else []
