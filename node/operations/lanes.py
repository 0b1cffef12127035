"""Operations on whole lanes and their members."""

from msgspec import Struct

from lanes.index.summary import HeldEnvelope, LaneSummary
from lanes.vault.members import MemberList
from node.common.text import count
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.catching_up import CatchingUp
from protocol.facts import Role


class OfLane(Request, kw_only=True):
    lane: str


class Confirmed(OfLane, kw_only=True):
    yes: bool = False  # without it, only a preview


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
async def create(caller: Caller, request: OfLane) -> MemberList:
    """Make a lane, with this device as its admin."""
    await caller.vault.lanes.create(request.lane)
    return caller.vault.members.of(request.lane)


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
