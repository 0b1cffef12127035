"""Share: copying shards into a lane that others are in."""

from typing import Annotated

from lanes.index.views import Showing
from lanes.shards.results import SAMPLES, Status
from lanes.vault import PERSONAL
from node.common.settings import about
from node.common.text import count
from node.operations.context import Caller
from node.operations.finding import Selection, filters_of, one_project, revealed_to
from node.operations.plans import Confirmable, Planned, Planner, listed
from node.operations.registry import operation
from node.operations.requests import Id
from protocol.errors import InvalidInput
from protocol.facts import Role

NO_TAKING_BACK = "What a member has received cannot be taken back from it."


class Share(Confirmable, kw_only=True):
    lane: str
    id: Id | None = None
    project: Annotated[str, about("All of this project in `personal`")] | None = None
    session: Annotated[str, about("All of this session in `personal`")] | None = None
    outcomes: Annotated[bool, about("Also the results of its commands")] = False
    cwd: Annotated[str, about("What a project such as `.` is relative to")] = ""


class Shared(Planned, kw_only=True):
    shared: int = 0  # shards that the lane gained
    id: str | None = None  # of the copy, when one shard was named
    status: Status | None = None
    redactions: int = 0


@operation("share", for_tenants=True)
async def share(caller: Caller, request: Share) -> Shared:
    """Copy a shard, a session or a project, with times and history, into another lane."""
    if sum(way is not None for way in (request.id, request.session, request.project)) != 1:
        raise InvalidInput("say what to share: an id, a session or a project")
    caller.vault.lanes.require(request.lane, Role.WRITER, "write")
    if request.id is not None:
        return await _share_one(caller, request, request.id)
    vault, lane, planner, result = caller.vault, request.lane, Planner(request), Shared()
    await vault.settle()  # A session's subagents are known only once they are indexed.
    where = Selection(session=request.session, lane=PERSONAL, retracted=True)
    if request.project is not None:
        where.project = (await one_project(caller, request.project, request.cwd)).domain
    numbers = await vault.choose.by_filters(await filters_of(caller, where))
    if not numbers:
        listing = "sessions" if request.session else "project list"
        raise InvalidInput(f"{PERSONAL} has nothing of that: see `memlane {listing}`")
    chosen = await vault.choose.to_share(numbers, lane, request.outcomes)
    shards = count(len(chosen.numbers), "shard")
    if chosen.numbers:
        samples = await vault.samples(chosen.numbers[:SAMPLES], Showing(revealed_to(caller)))
        text = f"Copies {shards} into {lane}, {_audience(chosen.devices)}."
        exactly = (chosen.exactly, vault.lanes.id_of(lane))
        planner.will("send", text, lane, len(chosen.numbers), chosen.devices, samples, exactly)
        planner.irreversible.append(NO_TAKING_BACK)
    if chosen.refused:
        planner.notes.append(
            f"Left out: {count(chosen.refused, 'shard')}, being private, secret, retracted or a "
            "command's output. Name such a shard by its id, or add `--outcomes`."
        )
    if planner.is_agreed(f"Share {shards}?", result):
        result.shared = await vault.share_all(chosen)
    return result


async def _share_one(caller: Caller, request: Share, prefix: str) -> Shared:
    """The user named the shard, so this asks only if that is sensitive or retracted."""
    vault, lane, planner, result = caller.vault, request.lane, Planner(request), Shared()
    hit = await vault.show(prefix, None, revealed_to(caller), 0, Showing())
    devices = (await vault.choose.to_share([], lane)).devices
    kind = "retracted" if hit.state == "retracted" else hit.sensitivity
    if kind != "normal" and devices:
        text = f"Copies a {kind} shard into {lane}, {_audience(devices)}."
        planner.will("send", text, lane, 1, devices, [hit], (hit.id, len(hit.amendments)))
        planner.irreversible.append(f"Members can read it, {kind} or not. {NO_TAKING_BACK}")
    if planner.is_agreed("Share it?", result):
        stored = await vault.share(hit.id, lane)
        result.id, result.status, result.warnings = stored.id, stored.status, stored.warnings
        result.shared = int(stored.status == "created")
    return result


def _audience(devices: list[str]) -> str:
    return f"for {listed(devices)}" if devices else "for whoever is invited to it"
