"""Operations on whole lanes: making and leaving them, and deciding on what they hide."""

import shlex

from msgspec import Struct

from lanes.index.summary import LaneSummary
from lanes.index.views import Showing
from lanes.shards.results import SAMPLES
from lanes.vault import PERSONAL
from lanes.vault.lanes import Leaving, Waiting
from lanes.vault.members import MemberList
from node.common.text import count
from node.operations.context import Caller
from node.operations.finding import revealed_to
from node.operations.forgetting import UNDONE_ONLY
from node.operations.plans import Action, Confirmable, Planned, Planner, listed
from node.operations.registry import operation
from node.operations.requests import Request
from node.peers.catching_up import CatchingUp
from protocol.errors import NotAllowed
from protocol.facts import Role


class OfLane(Request, kw_only=True):
    lane: str


class Confirmed(Confirmable, kw_only=True):
    lane: str


class Leave(Confirmed, kw_only=True):
    keep: bool = False  # First copy what this device wrote there into `personal`.


class Rescue(Confirmed, kw_only=True):
    unredact: bool = False  # Also bring back the text that a redaction removed.


class Lanes(Struct):
    lanes: list[LaneSummary]


class Change(Planned, kw_only=True):
    lane: str
    summary: str = ""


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
async def leave(caller: Caller, request: Leave) -> Change:
    """Leave a lane, and erase this device's copy of it."""
    lanes, lane = caller.vault.lanes, request.lane
    catching_up = CatchingUp(caller.node.network, lanes.id_of(lane))
    while True:  # It goes round again if something is written between the plan and the leaving.
        await catching_up.run()
        leaving = await lanes.leaving(lane)
        holders = await catching_up.run(dial=False)  # They have all that the plan has counted.
        readers = [m.name for m in holders if m.role > Role.KEEPER and not catching_up.trouble]
        planner, result = Planner(request), Change(lane=lane)
        result.summary = await _plan_leaving(caller, planner, leaving, readers, request.keep)
        if not planner.is_agreed(f"Leave {lane}?", result):
            return result
        if request.keep:
            await lanes.keep_own(leaving.own_work)
        await lanes.keep_withdrawals(lane)
        lane_id = lanes.id_of(lane)
        if await lanes.stop_writing(lane, leaving.entries, resign=bool(holders)):
            break
    await catching_up.run()
    await lanes.leave(lane_id)
    result.summary = f"left {lane}"
    return result


@operation("lane/erase")
async def erase(caller: Caller, request: Confirmed) -> Change:
    """Erase now what another device's mass forget, a join or a restore has only hidden."""
    waiting = await caller.vault.lanes.waiting(request.lane, Showing(revealed_to(caller)))
    if waiting.braked.contested and waiting.braked.numbers:
        raise NotAllowed(
            f"lane {request.lane} is contested, so nothing is erased there: `memlane status` says "
            "how to fork it, and leaving the old lane then erases it"
        )
    planner, result = await _plan_waiting(caller, request, waiting, "erase")
    planner.irreversible += [UNDONE_ONLY]
    if planner.is_agreed(_question(result), result) and planner.effects:
        await caller.vault.lanes.erase(waiting)
        result.summary = result.summary.replace("erase", "erased", 1)
    return result


@operation("lane/rescue")
async def rescue(caller: Caller, request: Rescue) -> Change:
    """Bring back what another device's mass forget, a join or a restore has only hidden."""
    waiting = await caller.vault.lanes.waiting(request.lane, Showing(revealed_to(caller)))
    spared: set[int] = set()
    if not request.unredact:
        spared = await caller.vault.lanes.redacting(request.lane, waiting.braked.numbers)
    waiting.braked.numbers = [row for row in waiting.braked.numbers if row not in spared]
    planner, result = await _plan_waiting(caller, request, waiting, "revive")
    if spared:
        shards = count(len(spared), "shard")
        planner.notes.append(f"Redaction stands in {shards}. `--unredact` would undo it too.")
    if planner.effects:
        caller.vault.lanes.require(request.lane, Role.ADMIN, "undo a forget")
    if planner.is_agreed(_question(result), result) and planner.effects:
        await caller.vault.lanes.rescue(waiting)
        result.summary = result.summary.replace("bring", "brought", 1)
    return result


async def _plan_leaving(
    caller: Caller, planner: Planner, leaving: Leaving, readers: list[str], keep: bool
) -> str:
    """Return the plan in one line."""
    shards, own, showing = leaving.shards, leaving.own_work, Showing(revealed_to(caller))
    lane, number = shards.lane, len(shards.numbers)
    has = "has" if len(readers) == 1 else "have"
    safety = f"{listed(readers)} {has} all of it" if readers else ""
    safety = safety or "THIS MAY BE THE ONLY COPY THAT CAN BE READ"
    if leaving.entries or shards.devices:
        what = count(number, "shard") if number or not leaving.entries else "sealed copy"
        samples = await caller.vault.samples(shards.numbers[::-1][:SAMPLES], showing)
        text = f"Erases this device's {what} of {lane}; {safety}."
        planner.will("erase", text, lane, number, (), samples, leaving.entries)
        again = "Only a new invitation brings it back." if readers else UNDONE_ONLY
        planner.irreversible.append(again)
    if leaving.is_last_admin and shards.devices:
        text = (
            f"Leaves {listed(shards.devices)} with no admin: nobody can ever invite or revoke "
            f"there again. `memlane lane role {shlex.quote(lane)} MEMBER admin` names another."
        )
        planner.will("part", text, lane, devices=shards.devices)
    written = count(len(own.numbers), "shard")
    if own.numbers and keep:
        text = f"First copies {written} that this device wrote there into {PERSONAL}."
        planner.will("send", text, PERSONAL, len(own.numbers), own.devices, exactly=own.numbers)
    elif own.numbers:
        planner.offer("keep", f"first copy {written} that this device wrote there into {PERSONAL}")
    return f"leave {lane} and erase it from this device; {safety}"


async def _plan_waiting(
    caller: Caller, request: Confirmed, waiting: Waiting, action: Action
) -> tuple[Planner, Change]:
    planner, lane, braked = Planner(request), request.lane, waiting.braked
    does, do = ("Erases", "erase") if action == "erase" else ("Brings back", "bring back")
    devices = [] if action == "erase" else braked.devices
    where = f"here and on {listed(devices)}" if devices else "on this device"
    if number := len(braked.numbers):
        text = (
            f"{does} {count(number, 'shard')} that {listed(waiting.forgotten_on)} forgot, {where}."
        )
        planner.will(action, text, lane, number, devices, waiting.samples, braked.numbers)
        if waiting.erased:
            planner.notes.append(
                f"Already erased, before the brake came on: {count(waiting.erased, 'shard')}. "
                "Only `memlane restore --revive`, with an earlier backup, brings those back."
            )
    if hidden := len(waiting.hidden):
        samples = await caller.vault.samples(waiting.hidden[:SAMPLES], Showing(revealed_to(caller)))
        text = f"{does} {count(hidden, 'shard')} that a join or restore hid, {where}."
        planner.will(action, text, lane, hidden, devices, samples, waiting.hidden)
    summary = f"{do} {count(number + hidden, 'forgotten shard')} in {lane}"
    if not planner.effects:
        summary = f"no forgotten shard in {lane} awaits erasing"
        # A keeper has an empty `personal` of its own, and knows its owner's by a longer name.
        lanes = (await caller.vault.summary()).lanes
        if others := [each.name for each in lanes if each.pending_forgets and each.name != lane]:
            summary += f", but some in {listed(others)} do"
    return planner, Change(lane=lane, summary=summary)


def _question(change: Change) -> str:
    return f"{change.summary[0].upper()}{change.summary[1:]}?"
