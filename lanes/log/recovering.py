"""Giving lanes back to the holder of a recovery code, and entering them with it."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from lanes.log import entering, members
from lanes.log.lane import Lane
from lanes.log.lanes import PERSONAL, Log
from lanes.log.membership import Membership, Source
from lanes.log.recovery import NAME, keep_voucher
from lanes.system.database import Connection
from protocol import limits, notices, recovery, settling
from protocol.channel import DELIVERY_BYTES, ENVELOPES_AT_ONCE
from protocol.entries import Kind
from protocol.envelopes import Envelope, sign
from protocol.facts import Admit, Forked, Key, Role, printable
from protocol.keyring import unbox_key
from protocol.pairing import MOST_COMPARED, Terms, Welcome
from protocol.primitives import Identity
from protocol.recovery import Counts, Holding, Secret
from protocol.roster import Member

# The holder's side.


def holding(lane: Lane, key: bytes) -> Holding | None:
    """Describe the lane to a caller that has proved this key, if the key has a right to it."""
    roster, ousted_by = lane.roster, None
    if key not in roster.recovery_keys or roster.create is None:
        return None
    first_key = roster.create.first_key
    if key not in recovery.in_force(roster):
        if (found := recovery.before_ousting(roster, key)) is None:
            return None
        roster, ousted_by = found[0], (found[1].author, roster.name_of(found[1].author))
    labels = recovery.labels_of(roster, key)
    admits = filter(None, (lane.load(e.id) for e in notices.admits_of(roster, key)))
    return Holding(
        lane.id,
        lane.identity.public,
        [(author, fact.label) for author, fact in labels.items()],
        [(f.key_id, box) for _, f in roster.facts(Key) for to, box in f.boxes if to == key],
        first_key,
        [lane.id] if ousted_by else [*lane.heads.values()][-limits.PARENTS :],
        [(envelope.header, envelope.signature) for envelope in admits],
        [(member.key, member.name, member.role) for member in roster.devices.values()],
        [pair for fact in settling.for_newcomer(roster.settled) for pair in fact.keys],
        0 if ousted_by else lane.entries,
        any(envelope.author in labels for envelope, _ in roster.facts(Forked)),
        ousted_by,
    )


def fetchable(lane: Lane, key: bytes) -> list[bytes]:
    """Return the ids of the envelopes that this key may have, in their order of arrival."""
    ids = list(dict.fromkeys(lane.arrivals_after(0, lane.end)[0]))
    if key in recovery.in_force(lane.roster):
        return ids
    found = recovery.before_ousting(lane.roster, key)
    return ids[: ids.index(found[1].id)] if found else []


def page(lane: Lane, ids: Sequence[bytes]) -> list[Envelope]:
    """Load as many of these, from the first, as one message should carry."""
    return [*filter(None, lane.load_some(ids[:ENVELOPES_AT_ONCE], DELIVERY_BYTES))]


def census(db: Connection, lane: Lane, asked: Iterable[bytes]) -> Counts:
    """Count shards by their headers, which is all that a keeper can read."""
    query = f"""SELECT shard, max(iif(kind = {Kind.CAPTURE:d}, generation, -1)),
            max(iif(kind = {Kind.FORGET:d}, generation, -1))
        FROM entry CROSS JOIN envelope ON number = envelope
        WHERE lane = ? AND number NOT IN (SELECT envelope FROM held) GROUP BY shard"""
    rows = db.execute(query, (lane.number,)).fetchall()
    live = {shard for shard, captured, forgotten in rows if captured > forgotten}
    gone = [shard for shard, _, forgotten in rows if forgotten >= 0 and shard not in live]
    return Counts(gone[:MOST_COMPARED], len(live.intersection(asked)), len(live))


# The caller's side.


class Found(Struct):
    """A holding whose label shows that one of the person's devices vouched for the lane."""

    holding: Holding
    name: str
    since: int
    keys: list[bytes]

    @property
    def terms(self) -> Terms:
        held = self.holding
        names = (name for key, name, _ in held.devices if key == held.holder)
        holder = printable(next(names, "a former member"))
        return Terms(holder, held.holder, held.lane, self.name, Role.ADMIN, 0)

    @property
    def can_sync(self) -> bool:
        return any(key == self.holding.holder for key, *_ in self.holding.devices)


def vouched(held: Holding, secret: Secret) -> Found | None:
    opened = (recovery.open_label(secret.voucher, held.lane, *pair) for pair in held.labels)
    if not (labels := sorted(filter(None, opened), key=lambda label: label.time)):
        return None
    keys = (unbox_key(secret.identity, *pair, held.lane) for pair in held.boxes)
    names = [printable(label.lane_name) for label in labels]
    name = PERSONAL if PERSONAL in names else names[0]
    return Found(held, name, labels[0].time, list(dict.fromkeys(filter(None, keys))))


def choose(every: Iterable[Found]) -> list[Found]:
    """Take each lane from the holder that has most of it, with the personal lane first. A lane
    that was forked or merged is left out if its successor is here."""
    by_lane: dict[bytes, Found] = {}
    for found in sorted(every, key=lambda f: (f.can_sync, f.holding.entries)):
        earlier = by_lane.get(found.holding.lane, found)
        keys = list(dict.fromkeys([*earlier.keys, *found.keys]))
        by_lane[found.holding.lane] = structs.replace(found, keys=keys)
    chosen: list[Found] = []
    for found in sorted(by_lane.values(), key=lambda f: (f.holding.superseded, -f.since)):
        if all(other.name != found.name for other in chosen):
            chosen.append(found)
        elif not found.holding.superseded:
            name = entering.name_at(found.name, found.terms.inviter)
            chosen.append(structs.replace(found, name=name))
    return sorted(chosen, key=lambda found: found.name != PERSONAL)


def enter(log: Log, found: Found, secret: Secret, device: str, keep: bool = False) -> Lane:
    """The recovery key admits a new key for this device, and is then needed no more."""
    held, sponsor = found.holding, secret.identity
    lane = log.lanes.get(held.lane)
    if lane is None or lane.role != Role.ADMIN or lane.membership.shares_key:
        seed = log.world.entropy(32)
        name = members.free_name((Member(*listed) for listed in held.devices), device)
        admit = Admit(Identity(seed).public, Role.ADMIN, name)
        settled = settling.for_newcomer(dict(held.settled))
        signed = sign(sponsor, held.lane, sorted(set(held.heads)), [admit, *settled]).envelope
        admits = [*held.admits, (signed.header, signed.signature)]
        welcome = Welcome(found.keys, admits, [*held.devices, (sponsor.public, NAME, Role.ADMIN)])
        lane = entering.enter(log, found.terms, seed, welcome, keep)
        lane.remember(recovering=True)
    elif not {*found.keys} <= {*lane.keys.values()}:
        lane = log.reenter(lane, structs.replace(lane.membership, keys=found.keys))
    keep_voucher(lane, sponsor.public, secret.voucher)
    return lane


def begin_copy(log: Log, found: Found) -> Lane:
    """Hold a lane that the recovery key is out of, without being a member, to copy it."""
    name, lane = log.free_name(f"{found.name[:50]}.recovering"), found.holding.lane
    membership = Membership(lane, name, log.world.entropy(32), keys=found.keys, recovering=True)
    return log.lanes.get(lane) or log.enter(membership)


def finish_copy(log: Log, found: Found, device: str) -> Lane:
    """Start to copy as a fork would, without whatever the ousting device hid or changed."""
    ouster = found.holding.ousted_by
    without = [ouster[0]] if ouster else None
    source = Source(found.holding.lane, False, without, from_backup=True, spares_target=True)
    own = log.named(found.name) if log.has_name(found.name) else None
    if own is None or not (own.name == PERSONAL or log.is_sole_member(own)):
        return log.create(log.free_name(found.name), device, source)
    own.require(Role.ADMIN, "recover")
    log.update(own, absorbs=source)
    return own


def owners(lane: Lane, secret: Secret) -> dict[bytes, str]:
    """Return the person's other devices in this lane, each with its name in the personal lane.
    In a shared lane a name proves nothing, since a colleague's device may have the same."""
    roster, key = lane.roster, secret.identity.public
    if lane.name == PERSONAL:
        named = {member.key: member.name for member in roster.members.values()}
    else:
        named = {
            author: printable(label.device)
            for author, fact in recovery.labels_of(roster, key).items()
            if (label := recovery.open_label(secret.voucher, lane.id, author, fact.label))
        }
    others = roster.members.keys() - {key, lane.identity.public}
    return {member: name for member, name in named.items() if member in others}
