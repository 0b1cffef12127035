"""Operations on a lane's members: listing and revoking them, and forking away from them."""

from lanes.vault.members import MemberList
from node.common.text import count
from node.operations.context import Caller
from node.operations.lanes import Change, Confirmed, OfLane
from node.operations.registry import operation
from protocol.errors import InvalidInput


class Revoke(Confirmed, kw_only=True):
    member: str  # a device's name, or the start of its key


class Accept(Confirmed, kw_only=True):
    envelopes: list[str] = []  # starts of ids; by default all that do not change the roster


class Fork(OfLane, kw_only=True):
    without: str | None = None
    name: str | None = None  # by default the old lane's, which gets `.old` added


@operation("lane/members", for_tenants=True)
async def list_members(caller: Caller, request: OfLane) -> MemberList:
    """List a lane's members."""
    return caller.vault.members.of(request.lane)


@operation("lane/revoke")
async def revoke(caller: Caller, request: Revoke) -> Change:
    """Remove a member for good, and change the lane's key."""
    lanes, lane = caller.vault.members, request.lane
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
    lanes, lane = caller.vault.members, request.lane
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
async def fork(caller: Caller, request: Fork) -> MemberList:
    """Carry a lane's shards into a new lane that has only this device in it."""
    name = request.name or request.lane
    await caller.vault.members.fork(request.lane, name, request.without)
    return caller.vault.members.of(name)
