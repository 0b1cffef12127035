"""Operations on whole lanes and their members."""

from msgspec import Struct

from lanes.index.summary import HeldEnvelope, LaneSummary
from lanes.vault.lanes import Members
from node.common.text import count
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.catching_up import CatchingUp
from protocol.errors import InvalidInput
from protocol.facts import Role


class OfLane(Request, kw_only=True):
    lane: str


class Confirmed(OfLane, kw_only=True):
    yes: bool = False  # without it, only a preview


class Revoke(Confirmed, kw_only=True):
    member: str  # a device's name, or the start of its key


class Accept(Confirmed, kw_only=True):
    envelopes: list[str] = []  # starts of ids; by default all that do not change the roster


class Fork(OfLane, kw_only=True):
    without: str | None = None
    name: str | None = None  # by default the old lane's, which gets `.old` added


class Lanes(Struct):
    lanes: list[LaneSummary]


class Change(Struct, kw_only=True):
    lane: str
    done: bool  # false: this is a preview
    summary: str
    envelopes: list[HeldEnvelope] = []


@operation("lane/list", for_tenants=True)
async def list_lanes(caller: Caller, request: Request) -> Lanes:
    """List this device's lanes."""
    return Lanes((await caller.vault.summary()).lanes)


@operation("lane/create", for_tenants=True)
async def create(caller: Caller, request: OfLane) -> Members:
    """Make a lane, with this device as its admin."""
    await caller.vault.lanes.create(request.lane)
    return await list_members(caller, request)


@operation("lane/members", for_tenants=True)
async def list_members(caller: Caller, request: OfLane) -> Members:
    """List a lane's members."""
    return caller.vault.lanes.members(request.lane)


@operation("lane/revoke")
async def revoke(caller: Caller, request: Revoke) -> Change:
    """Remove a member for good, and change the lane's key."""
    lanes, lane = caller.vault.lanes, request.lane
    member, is_out = lanes.revocable(lane, request.member)
    name = f"{member.name} ({member.key.hex()[:8]})"
    summary = f"remove {name} from {lane} for good; it keeps what it has already read"
    if is_out:
        return Change(lane=lane, done=True, summary=f"{name} is already out of {lane}")
    if request.yes:
        await lanes.revoke(lane, member.key)
        summary = f"removed {name} from {lane}; what is written from now on is shut to it"
    return Change(lane=lane, done=request.yes, summary=summary)


@operation("lane/accept")
async def accept(caller: Caller, request: Accept) -> Change:
    """Let held envelopes, written by a member that was then removed, take effect."""
    lanes, lane = caller.vault.lanes, request.lane
    held = await lanes.held(lane)
    chosen = [envelope for envelope in held if not envelope.facts]
    if request.envelopes:
        chosen = [e for e in held if e.id.startswith(tuple(filter(None, request.envelopes)))]
        if len(chosen) != len(set(request.envelopes)):
            raise InvalidInput("each id must name exactly one held envelope")
    if not held:
        return Change(lane=lane, done=True, summary=f"nothing is held in {lane}")
    summary = f"{len(chosen):,} of {count(len(held), 'held envelope')} in {lane}"
    if not request.yes:
        return Change(lane=lane, done=False, summary=f"accept {summary}", envelopes=held)
    await lanes.accept(lane, [bytes.fromhex(e.id) for e in chosen])
    return Change(lane=lane, done=True, summary=f"accepted {summary}", envelopes=chosen)


@operation("lane/fork")
async def fork(caller: Caller, request: Fork) -> Members:
    """Carry a lane's shards into a new lane that has only this device in it."""
    name = request.name or request.lane
    await caller.vault.lanes.fork(request.lane, name, request.without)
    return caller.vault.lanes.members(name)


@operation("lane/leave")
async def leave(caller: Caller, request: Confirmed) -> Change:
    """Leave a lane, and erase this device's copy of it."""
    lanes, lane = caller.vault.lanes, request.lane
    catching_up = CatchingUp(caller.node.network, await lanes.leavable(lane))
    holders = await catching_up.run()
    readers = ", ".join(member.name for member in holders if member.role > Role.KEEPER)
    safety = f"{readers} has all of it" if readers else "THIS MAY BE THE ONLY COPY THAT CAN BE READ"
    if not request.yes:
        summary = f"leave {lane} and erase it from this device; {safety}"
        return Change(lane=lane, done=False, summary=summary)
    if holders:
        await lanes.resign(lane)
        await catching_up.run()
    await lanes.leave(lane)
    return Change(lane=lane, done=True, summary=f"left {lane}")


@operation("lane/erase")
async def erase(caller: Caller, request: Confirmed) -> Change:
    """Confirm another device's mass forget, which otherwise waits seven days."""
    lanes, lane = caller.vault.lanes, request.lane
    waiting = await lanes.braked(lane)
    if not waiting:
        return _none_waiting(lane)
    if request.yes:
        await lanes.erase(lane, waiting)
    verb = "erased" if request.yes else "erase"
    summary = f"{verb} {count(len(waiting), 'forgotten shard')} in {lane}"
    return Change(lane=lane, done=request.yes, summary=summary)


@operation("lane/rescue")
async def rescue(caller: Caller, request: Confirmed) -> Change:
    """Undo the part of another device's mass forget that has not been erased yet."""
    lanes, lane = caller.vault.lanes, request.lane
    waiting = await lanes.braked(lane)
    if not waiting:
        return _none_waiting(lane)
    if request.yes:
        await lanes.rescue(lane)
    verb = "brought back" if request.yes else "bring back"
    summary = f"{verb} {count(len(waiting), 'forgotten shard')} in {lane}, on every device"
    return Change(lane=lane, done=request.yes, summary=summary)


def _none_waiting(lane: str) -> Change:
    return Change(lane=lane, done=True, summary=f"no forgotten shard in {lane} awaits erasing")
