"""Operations on whole lanes and their members."""

from msgspec import Struct

from lanes.index.summary import HeldEnvelope, LaneSummary, held_envelopes, summarise
from lanes.log import erasure, members
from lanes.log.lanes import PERSONAL
from lanes.shards import absorbing
from node.common.text import count
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Request
from protocol.errors import InvalidInput, NotAllowed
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


class MemberView(Struct):
    name: str
    key: str
    role: str
    this_device: bool


class Members(Struct):
    lane: str
    members: list[MemberView]
    removed: list[MemberView]


class Change(Struct, kw_only=True):
    lane: str
    done: bool  # false: this is a preview
    summary: str
    envelopes: list[HeldEnvelope] = []


@operation("lane/list", for_tenants=True)
async def list_lanes(caller: Caller, request: Request) -> Lanes:
    """List this device's lanes."""
    return Lanes(await caller.vault.read(summarise, list(caller.vault.log.lanes.values())))


@operation("lane/create", for_tenants=True)
async def create(caller: Caller, request: OfLane) -> Members:
    """Make a lane, with this device as its admin."""
    await caller.vault.on_log(caller.vault.log.create, request.lane, caller.vault.settings.device)
    return await list_members(caller, request)


@operation("lane/members", for_tenants=True)
async def list_members(caller: Caller, request: OfLane) -> Members:
    """List a lane's members."""
    lane = caller.vault.log.named(request.lane)
    roster, found = lane.roster, Members(lane.name, [], [])
    for key, member in (roster.ever_admitted | roster.admitted).items():
        view = MemberView(
            member.name, key.hex(), member.role.name.lower(), key == lane.identity.public
        )
        (found.members if key in roster.members else found.removed).append(view)
    return found


@operation("lane/revoke")
async def revoke(caller: Caller, request: Revoke) -> Change:
    """Remove a member for good, and change the lane's key."""
    lane = caller.vault.log.named(request.lane)
    member = members.find_member(lane, request.member)
    if member.key == lane.identity.public:
        raise InvalidInput(f"{member.name} is this device: use `memlane lane leave`")
    members.require_admin_once(lane)
    name = f"{member.name} ({member.key.hex()[:8]})"
    summary = f"remove {name} from {lane.name} for good; it keeps what it has already read"
    # Its own revoke does not settle the matter: a thief could have back-dated it.
    if any(found.author != member.key for found in lane.roster.revokes.get(member.key, ())):
        return Change(lane=lane.name, done=True, summary=f"{name} is already out of {lane.name}")
    if request.yes:
        await caller.vault.on_log(members.revoke, lane, member.key)
        await caller.vault.indexing.nearly_catch_up()
        summary = f"removed {name} from {lane.name}; what is written from now on is shut to it"
    return Change(lane=lane.name, done=request.yes, summary=summary)


@operation("lane/accept")
async def accept(caller: Caller, request: Accept) -> Change:
    """Let held envelopes, written by a member that was then removed, take effect."""
    lane = caller.vault.log.named(request.lane)
    held = await caller.vault.on_log(held_envelopes, lane)
    chosen = [envelope for envelope in held if not envelope.facts]
    if request.envelopes:
        chosen = [e for e in held if e.id.startswith(tuple(filter(None, request.envelopes)))]
        if len(chosen) != len(set(request.envelopes)):
            raise InvalidInput("each id must name exactly one held envelope")
    if not held:
        return Change(lane=lane.name, done=True, summary=f"nothing is held in {lane.name}")
    summary = f"{len(chosen):,} of {count(len(held), 'held envelope')} in {lane.name}"
    if not request.yes:
        return Change(lane=lane.name, done=False, summary=f"accept {summary}", envelopes=held)
    await caller.vault.on_log(members.accept, lane, [bytes.fromhex(e.id) for e in chosen])
    await caller.vault.indexing.catch_up()
    return Change(lane=lane.name, done=True, summary=f"accepted {summary}", envelopes=chosen)


@operation("lane/fork")
async def fork(caller: Caller, request: Fork) -> Members:
    """Carry a lane's shards into a new lane that has only this device in it."""
    vault = caller.vault
    old = vault.log.named(request.lane)
    without = members.find_member(old, request.without).key if request.without is not None else None
    name = request.name or old.name
    await vault.on_log(absorbing.fork, vault.log, old, vault.settings.device, name, without)
    await vault.chores.finish_moves()
    await vault.indexing.catch_up()
    return await list_members(caller, OfLane(lane=name))


@operation("lane/leave")
async def leave(caller: Caller, request: Confirmed) -> Change:
    """Leave a lane, and erase this device's copy of it."""
    vault, network = caller.vault, caller.node.network
    await vault.chores.finish_moves()
    lane = vault.log.named(request.lane)
    if lane.name == PERSONAL and lane.has_arrived:
        raise NotAllowed("a device cannot leave personal: `memlane lane fork personal` parts it")
    holders = await network.level(lane)
    readers = ", ".join(member.name for member in holders if member.role > Role.KEEPER)
    safety = f"{readers} has all of it" if readers else "THIS MAY BE THE ONLY COPY THAT CAN BE READ"
    if not request.yes:
        summary = f"leave {lane.name} and erase it from this device; {safety}"
        return Change(lane=lane.name, done=False, summary=summary)
    if holders and lane.role is not None and lane.role >= Role.WRITER:
        await vault.on_log(members.revoke, lane, lane.identity.public)
        await network.level(lane)
    await vault.on_log(vault.log.update, lane, erasing=True)
    await vault.chores.finish_moves()
    return Change(lane=lane.name, done=True, summary=f"left {lane.name}")


@operation("lane/erase")
async def erase(caller: Caller, request: Confirmed) -> Change:
    """Confirm another device's mass forget, which otherwise waits seven days."""
    vault, lane = caller.vault, caller.vault.log.named(request.lane)
    waiting = await vault.on_log(erasure.braked_rows, lane)
    if not waiting:
        return _none_waiting(lane.name)
    if request.yes:
        await vault.on_log(erasure.release_brake, lane, waiting)
        await vault.chores.erase_due()
    verb = "erased" if request.yes else "erase"
    summary = f"{verb} {count(len(waiting), 'forgotten shard')} in {lane.name}"
    return Change(lane=lane.name, done=request.yes, summary=summary)


@operation("lane/rescue")
async def rescue(caller: Caller, request: Confirmed) -> Change:
    """Undo the part of another device's mass forget that has not been erased yet."""
    vault, lane = caller.vault, caller.vault.log.named(request.lane)
    waiting = await vault.on_log(erasure.braked_rows, lane)
    if not waiting:
        return _none_waiting(lane.name)
    if request.yes:
        while await vault.on_log(absorbing.rescue_some, lane):
            pass
        await vault.indexing.catch_up()
    verb = "brought back" if request.yes else "bring back"
    summary = f"{verb} {count(len(waiting), 'forgotten shard')} in {lane.name}, on every device"
    return Change(lane=lane.name, done=request.yes, summary=summary)


def _none_waiting(lane: str) -> Change:
    return Change(lane=lane, done=True, summary=f"no forgotten shard in {lane} awaits erasing")
