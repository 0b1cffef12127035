"""Operations on a lane's members: their roles, revoking them, and forking away from them."""

import asyncio
import shlex
from contextlib import suppress
from typing import Annotated, Literal

from msgspec import Struct, structs

from lanes.index.summary import HeldEnvelope
from lanes.vault.members import MemberList, MemberView, Outcome
from node.common.settings import about
from node.common.text import count
from node.common.times import parse_time
from node.operations.advice import after_copying, fork_command, rejoining
from node.operations.context import Caller
from node.operations.plans import Action, Confirmable, Planned, Planner, listed
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.catching_up import CatchingUp
from protocol import facts
from protocol.errors import InvalidInput, MemlaneError
from protocol.facts import Role
from protocol.roster import Member

CATCH_UP_SECONDS = 15.0  # A thief could otherwise put off its revoke by syncing slowly.
Who = Annotated[str, about("A device's name, or the start of its key")]
_MAY = {
    Role.KEEPER: "store the lane, and read only the titles and tags of what is written from now on",
    Role.READER: "read every shard, private and secret ones too, but not write",
    Role.WRITER: "read every shard and add its own, but not invite or revoke",
    Role.ADMIN: "read, write and forget anything, and invite and revoke anyone",
}


class InLane(Request, kw_only=True):
    lane: str


class Revoke(Confirmable, kw_only=True):
    lane: str
    member: Who


class SetRole(Confirmable, kw_only=True):
    lane: str
    member: Who
    role: Literal["admin", "writer", "reader", "keeper"]


class Accept(Confirmable, kw_only=True):
    lane: str
    envelopes: Annotated[list[str], about("Starts of ids; by default all with only entries")] = []


class Decline(InLane, kw_only=True):
    envelopes: Annotated[list[str], about("Starts of ids; by default all")] = []


class Fork(Confirmable, kw_only=True):
    lane: str
    without: Annotated[list[str] | str, about("Undo what these members hid or changed")] = []
    as_of: Annotated[str | float, about("Go back to this time, or a mark like @12")] | None = None
    name: Annotated[str, about("By default the old lane's, which gets `.old` added")] | None = None


class RosterChange(Planned, kw_only=True):
    lane: str
    summary: str
    envelopes: list[HeldEnvelope] = []


class Forked(RosterChange, kw_only=True):
    members: list[MemberView] = []
    removed: list[MemberView] = []


class Rekeyed(Struct):
    steps: list[str]  # what is left to do in each lane


@operation("lane/members", for_tenants=True)
async def list_members(caller: Caller, request: InLane) -> MemberList:
    """List a lane's members."""
    found = caller.vault.members.of(request.lane)
    if node := caller.owner_of:
        lane = caller.vault.peering.lanes.get(caller.vault.lanes.id_of(request.lane))
        links = node.network.links.syncing(lane) if lane else []
        linked = {shared.member.key.hex() for _, shared in links if shared.member}
        for member in found.members:
            member.connected = member.key in linked
    return found


@operation("lane/revoke")
async def revoke(caller: Caller, request: Revoke) -> RosterChange:
    """Remove a member for good, and change the lane's key."""
    members, lane, planner = caller.vault.members, request.lane, Planner(request)
    member, is_out = members.revocable(lane, request.member)
    name = f"{member.name} ({member.key.hex()[:8]})"
    if is_out:
        return RosterChange(lane=lane, done=True, summary=f"{name} is already out of {lane}")
    if any(m.recovery_key and m.key == member.key.hex() for m in members.of(lane).members):
        await catch_up(caller, lane)
        planner.notes.append(
            "If this is your own code, it can still fetch what the lane holds now, in case this "
            "revoke is a thief's. If the code has leaked, run `memlane recovery-key` instead."
        )
    else:
        await _plan_unseen_work(caller, planner, lane, member)
    _plan_recovery_keys(caller, planner, lane, member)
    text = f"{name} is removed from {lane}. It keeps what it has already read."
    planner.will("part", text, lane, devices=[member.name], exactly=member.key)
    _plan_outcome(planner, lane, await members.foresee(lane, facts.Revoke(member.key)), "erase")
    planner.irreversible.append("A revoke is permanent: the device would need a new invitation.")
    is_contest = members.role_in(lane) != Role.ADMIN
    if is_contest:
        text = f"This device is no admin of {lane} now, so both are out and the lane is contested."
        planner.will("part", text, lane)
    if invited := members.invited_by(lane, member.key):
        planner.notes.append(
            f"It invited {listed(invited)}, who will stay: revoke any that you do not know."
        )
    summary = f"remove {name} from {lane} for good; it keeps what it has already read"
    answer = RosterChange(lane=lane, summary=summary)
    if planner.is_agreed(f"Remove {member.name} for good?", answer):
        await members.revoke(lane, member.key)
        answer.summary = f"removed {name} from {lane}; what is written from now on is shut to it"
        if is_contest:
            answer.summary = f"revoked {name}, so {lane} is contested: see `memlane status`"
    return answer


@operation("lane/rekey")
async def rekey(caller: Caller, request: Request) -> Rekeyed:
    """Take keys of this device's own, in a home that was copied without memlane noticing."""
    await caller.vault.members.rekey()
    return Rekeyed(after_copying((await caller.vault.summary()).lanes))


@operation("lane/role")
async def set_role(caller: Caller, request: SetRole) -> RosterChange:
    """Raise or lower a member's role. What it wrote before keeps the role that it had."""
    members, lane, planner = caller.vault.members, request.lane, Planner(request)
    member, role = members.changeable(lane, request.member), Role[request.role.upper()]
    title = f"{'an' if role == Role.ADMIN else 'a'} {request.role} of {lane}"
    if member.role == role:
        return RosterChange(lane=lane, done=True, summary=f"unchanged: {member.name} is {title}")
    if role < Role.WRITER <= member.role:
        await _plan_unseen_work(caller, planner, lane, member)
    elif role < member.role:
        await catch_up(caller, lane)
    action: Action = "send" if member.role == Role.KEEPER else "replace"
    text = f"{member.name} becomes {title}. It may then {_MAY[role]}."
    planner.will(action, text, lane, devices=[member.name], exactly=member.key)
    if member.role == Role.ADMIN:
        _plan_recovery_keys(caller, planner, lane, member)
    if member.role == Role.KEEPER:
        planner.irreversible.append(f"It is sent the keys to all that {lane} has ever held.")
    if role == Role.KEEPER:
        planner.notes.append("The lane's key changes. The device can still read what it has now.")
    answer = RosterChange(lane=lane, summary=f"make {member.name} {title}")
    if planner.is_agreed(f"Make {member.name} {title}?", answer):
        await members.set_role(lane, member.key, role)
        answer.summary = f"made {member.name} {title}"
    return answer


@operation("lane/held")
async def held(caller: Caller, request: InLane) -> RosterChange:
    """List the envelopes that are held, with samples of their text."""
    found = await caller.vault.members.held(request.lane)
    summary = f"{request.lane} holds {count(len(found), 'envelope')}"
    return RosterChange(lane=request.lane, done=True, summary=summary, envelopes=found)


@operation("lane/accept")
async def accept(caller: Caller, request: Accept) -> RosterChange:
    """Let held envelopes, written by a member that was then removed, take effect."""
    members, lane, planner = caller.vault.members, request.lane, Planner(request)
    found = [envelope for envelope in await members.held(lane) if envelope.stored]
    chosen = _named(found, request.envelopes)
    if not found:
        return RosterChange(lane=lane, done=True, summary=f"nothing is held in {lane}")
    caller.vault.lanes.require(lane, Role.ADMIN, "accept")
    chosen = chosen or [e for e in found if not (e.facts or e.declined)]
    ids = [bytes.fromhex(envelope.id) for envelope in chosen]
    summary = f"{len(chosen):,} of {count(len(found), 'held envelope')} in {lane}"
    changes = [f"{envelope.device} {fact}" for envelope in chosen for fact in envelope.facts]
    planner.will("revive", "; ".join([f"Accept {summary}", *changes]) + ".", lane, exactly=ids)
    _plan_outcome(planner, lane, await members.foresee(lane, facts.Accept(ids)), "erase")
    planner.irreversible.append("An accept counts on every device, and cannot be taken back.")
    if len(chosen) < len(found):
        planner.notes.append(
            "Envelopes that change the roster, or were declined, are accepted only when named: "
            f"`memlane lane held {shlex.quote(lane)}` lists them."
        )
    answer = RosterChange(lane=lane, summary=f"accept {summary}", envelopes=found)
    if planner.is_agreed("Accept them?", answer):
        await members.accept(lane, ids)
        answer.summary, answer.envelopes = f"accepted {summary}", chosen
    return answer


@operation("lane/decline")
async def decline(caller: Caller, request: Decline) -> RosterChange:
    """Stop reporting held envelopes on this device. They can still be accepted by their ids."""
    members, lane = caller.vault.members, request.lane
    found = await members.held(lane)
    chosen = _named(found, request.envelopes) or [e for e in found if not e.declined]
    await members.decline(lane, [bytes.fromhex(envelope.id) for envelope in chosen])
    summary = f"declined {count(len(chosen), 'held envelope')} in {lane}"
    declined = [structs.replace(envelope, declined=True) for envelope in chosen]
    return RosterChange(lane=lane, done=True, summary=summary, envelopes=declined)


@operation("lane/fork")
async def fork(caller: Caller, request: Fork) -> Forked:
    """Carry a lane's shards into a new lane that has only this device in it."""
    members, lane, planner = caller.vault.members, request.lane, Planner(request)
    name = request.name or lane
    without = [request.without] if isinstance(request.without, str) else request.without
    await caller.vault.lanes.finish_copies()
    options = await members.forking(lane, name, without, *_moment(request.as_of))
    others = members.others_in(lane)
    names = [member.name for member in others]
    if others and name == lane:
        text = f"{listed(names)} will stop receiving what this device writes to {lane}."
        planner.will("part", text, lane, devices=names, exactly=(options.without, options.until))
    _plan_outcome(planner, lane, await members.foresee_fork(lane, options), "hide")
    if options.suspects and options.until is None:
        planner.notes.append(
            f"Whatever {listed(options.suspects)} forgot, retracted, rewrote or made secret is "
            "undone, however long ago, and what they added stays. With --as-of, all that they did "
            "before that moment stays, and nothing after it."
        )
    if (harm := options.harm) and options.until is None:
        command = fork_command(lane, without or harm.suspects, harm.as_of)
        if without or len(harm.suspects) == 1:
            planner.notes.append(f"To go back to before the first sign of harm: {command}.")
        else:
            planner.notes.append(
                f"If {listed(harm.suspects).replace(' and ', ' or ')} was stolen, name it with "
                f"--without. The first sign of harm came after --as-of {harm.as_of}."
            )
        if not without and not planner.effects:
            planner.will("hide", f"What is hidden in {lane} now is not carried over.", lane)
    planner.notes.append("The old lane is kept, with all that is in it, until you leave it.")
    answer = Forked(lane=lane, summary=f"fork {lane}")
    if planner.is_agreed(f"Fork {lane}?", answer):
        await members.fork(lane, name, options)
        made = members.of(name)
        answer.lane, answer.members, answer.removed = name, made.members, made.removed
        answer.summary = f"made a new lane {name}, with only this device in it"
        if name == lane and (left := sorted(set(names) - set(options.suspects))):
            answer.summary += f". {rejoining(name, left)}"
    return answer


async def catch_up(caller: Caller, lane: str | None) -> set[str]:
    """Return the keys of the members with which this device is now level, in one lane or all."""
    catching_up = CatchingUp(caller.node.network, caller.vault.lanes.id_of(lane) if lane else None)
    with suppress(TimeoutError, MemlaneError):
        async with asyncio.timeout(CATCH_UP_SECONDS):
            reached = await catching_up.run()
            return set() if catching_up.trouble else {member.key.hex() for member in reached}
    return set()


async def _plan_unseen_work(caller: Caller, planner: Planner, lane: str, member: Member) -> None:
    """What this device has not received from the member by now will be held everywhere."""
    members, reached = caller.vault.members, await catch_up(caller, lane)
    if member.key.hex() in reached or member.role < Role.WRITER:
        return
    last = await members.last_heard(lane, member.key)
    since = f"since {last.astimezone():%Y-%m-%d %H:%M}" if last else "at all"
    away = [m.name for m in members.others_in(lane) if m.key not in reached]
    text = (
        f"This device has had nothing from {member.name} {since}, and could not catch up with "
        f"{listed(away or [member.name])}. Any work of {member.name}'s that has not arrived here "
        "is hidden on every device, until an admin runs `memlane lane accept`."
    )
    planner.will("hide", text, lane, devices=away)


def _plan_recovery_keys(caller: Caller, planner: Planner, lane: str, member: Member) -> None:
    going, made = caller.vault.members.recovery_keys_of(lane, member.key)
    if going:
        text = f"{listed(going)} is removed too, since its owner has no other admin in {lane}."
        planner.will("part", text, lane)
    if made:
        planner.notes.append(
            f"It added a recovery key that stays, first seen here on {made.astimezone():%Y-%m-%d}"
            ". If a thief may have made that one, replace it with `memlane recovery-key`."
        )


def _plan_outcome(planner: Planner, lane: str, outcome: Outcome, loss: Action) -> None:
    fate = "will be forgotten and erased on every device" if loss == "erase" else "will stay behind"
    effects: list[tuple[Action, str]] = [
        (loss, fate),
        ("revive", "that cannot be seen now will be there"),
        ("replace", "will change, to this"),
    ]
    for (action, text), shards in zip(effects, structs.astuple(outcome), strict=True):
        if number := len(shards.ids):
            text = f"{count(number, 'shard')} {text}."
            planner.will(action, text, lane, number, samples=shards.samples, exactly=shards.ids)


def _named(found: list[HeldEnvelope], starts: list[str]) -> list[HeldEnvelope]:
    chosen = [envelope for envelope in found if envelope.id.startswith(tuple(filter(None, starts)))]
    if len(chosen) != len(set(starts)):
        raise InvalidInput("each id must name exactly one held envelope")
    return chosen


def _moment(as_of: str | float | None) -> tuple[int | None, int | None]:
    """Return it as a time, or else as a mark."""
    if isinstance(as_of, str) and as_of[:1] == "@" and as_of[1:].isdecimal() and len(as_of) < 18:
        return None, int(as_of[1:])
    return None if as_of is None else parse_time(as_of), None
