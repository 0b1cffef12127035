"""Forget: choose shards, show them, and erase them everywhere."""

import shlex
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated

from msgspec import Meta

from lanes.index.views import Hit, Showing, moment
from lanes.shards.results import SAMPLES, Chosen
from lanes.vault import DAILY_ALLOWANCE
from node.common import times
from node.common.settings import about
from node.common.text import count
from node.operations.context import Caller
from node.operations.finding import Selection, filters_of, one_project, revealed_to, time_of
from node.operations.plans import Confirmable, Planned, Planner, listed
from node.operations.registry import call, operation
from node.operations.requests import When
from protocol.errors import InvalidInput, NotAllowed

PREVIEW = 10
UNDONE_ONLY = "This cannot be undone, except from a backup or an export made before now."


class Forget(Confirmable, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=100_000)] = []
    matching: (
        Annotated[str, Meta(max_length=10_000), about("Every shard with this text")] | None
    ) = None
    project: str | None = None
    session: Annotated[str, about("A session's id, or a unique start of it")] | None = None
    lane: str | None = None
    copies: Annotated[bool, about("Also identical and shared copies")] = False
    exclude: Annotated[bool, about("With a project: also stop importing it")] = False
    as_of: Annotated[When, about("Spare what was learned after then")] | None = None
    cwd: Annotated[str, about("What a project such as `.` is relative to")] = ""


class Forgotten(Planned, kw_only=True):
    forgotten: int = 0
    matched: int = 0
    preview: list[Hit] = []  # the first few, when nothing was done
    as_of: datetime


@operation("forget", for_tenants=True)
async def forget(caller: Caller, request: Forget) -> Forgotten:
    """Erase shards on every device, once the plan is confirmed."""
    vault, planner, result = caller.vault, Planner(request), Forgotten(as_of=moment(times.now()))
    _check(caller, request)
    if request.project is not None:
        request.project = (await one_project(caller, request.project, request.cwd)).domain
    named = await _named(caller, request)
    numbers = await vault.choose.with_parts(named)
    if parts := len(numbers) - len(named):
        planner.notes.append(
            f"That includes {count(parts, 'other part')} of the same messages, counting their "
            "outcomes and any title or recap that repeats them."
        )
    others = await vault.choose.to_forget(await vault.choose.copies_of(numbers))
    if request.copies:
        wanted = [n for each in others if request.lane in (None, each.lane) for n in each.numbers]
        numbers = await vault.choose.with_parts([*numbers, *wanted])
        others = [each for each in others if request.lane not in (None, each.lane) or each.refused]
    chosen = await vault.choose.to_forget(numbers)
    result.matched = sum(len(each.numbers) for each in chosen)
    if chosen and not result.matched:
        raise NotAllowed(chosen[0].refusal)
    for each in chosen:
        await _plan_lane(caller, planner, each)
    _plan_copies(planner, request, others)
    if request.project and caller.owner_of and not caller.is_agent:
        _plan_exclusion(planner, request)
    if request.matching is not None and not caller.is_agent:
        planner.notes += await unsearched(caller)
    verb = "Hide" if chosen and all(each.contested for each in chosen) else "Erase"
    where = " on every device" if any(each.devices for each in chosen) else ""
    planner.irreversible += [UNDONE_ONLY] if result.matched else []
    if not planner.is_agreed(f"{verb} {count(result.matched, 'shard')}{where}?", result):
        result.preview = await vault.samples(numbers[:PREVIEW], Showing(revealed_to(caller)))
        return result
    if request.exclude:  # This comes first, or a scan could bring more meanwhile.
        await call(caller, "project/exclude", {"project": request.project, "cwd": request.cwd})
    result.forgotten = await vault.forget(chosen)
    result.warnings = vault.care.erasure_warnings + [
        f"lane {each.lane} has a copy, under another id, of {count(left, 'shard')} of these"
        for each in others
        if (left := len(each.numbers) + each.refused)
    ]
    return result


def brake_note(chosen_lane: str) -> str:
    return (
        f"Other devices erase only {DAILY_ALLOWANCE} shards a day at this one's word. They hide "
        "the rest at once, but keep the text for seven days, unless you run "
        f"`memlane lane erase {shlex.quote(chosen_lane)}` on each."
    )


async def unsearched(caller: Caller) -> list[str]:
    """Say where this device keeps text that a search for it cannot see."""
    sealed, braked = await caller.vault.lanes.unsearchable()
    return [
        *(f"This device cannot read lane {lane}, so it was not searched." for lane in sealed),
        *(
            f"Forgotten text that awaits erasing in {lane} was not searched: "
            f"`memlane lane erase {shlex.quote(lane)}` erases it now."
            for lane in braked
        ),
    ]


def _check(caller: Caller, request: Forget) -> None:
    ways = [way for way in (request.matching, request.project, request.session) if way is not None]
    if len(ways) + bool(request.ids) != 1 or not all(way.strip() for way in ways):
        raise InvalidInput("say what to forget: ids, or text to match, or a project, or a session")
    if request.exclude and (request.project is None or caller.is_agent or not caller.owner_of):
        raise InvalidInput("`exclude` goes with a project, and only its user can ask for it")
    if request.lane is not None:
        caller.vault.lanes.id_of(request.lane)  # "Forgot 0" there would pass for a clean lane.


async def _named(caller: Caller, request: Forget) -> list[int]:
    """Return the shards that the request itself names."""
    choose, lane = caller.vault.choose, request.lane
    if request.ids:
        return await choose.by_ids(request.ids, lane)
    if request.matching is not None:
        as_of = time_of(request.as_of)
        return await choose.by_text(request.matching, lane, as_of, secrets=not caller.is_agent)
    await caller.vault.settle()  # A session's subagents are known only once they are indexed.
    names = ("project", "session", "lane", "as_of", "cwd")
    where = {name: getattr(request, name) for name in names}
    filters = await filters_of(caller, Selection(retracted=True, **where))
    return await choose.by_filters(filters, hidden_too=lane is None)


async def _plan_lane(caller: Caller, planner: Planner, chosen: Chosen) -> None:
    lane, shards = chosen.lane, count(len(chosen.numbers), "shard")
    if chosen.refused:
        planner.notes.append(f"{count(chosen.refused, 'shard')} in {lane} stay: {chosen.refusal}.")
    if not chosen.numbers:
        return
    where = f"here and on {listed(chosen.devices)}" if chosen.devices else "on this device"
    text = f"{'Hides' if chosen.contested else 'Erases'} {shards} in {lane}, {where}."
    samples = await caller.vault.samples(chosen.numbers[:SAMPLES], Showing(revealed_to(caller)))
    facts = (lane, len(chosen.numbers), chosen.devices, samples, sorted(chosen.exactly))
    planner.will("hide" if chosen.contested else "erase", text, *facts)
    if chosen.contested:
        planner.notes.append(f"Lane {lane} is contested, so it hides and does not erase.")
    elif chosen.is_braked_elsewhere:
        planner.notes.append(brake_note(lane))
    if chosen.staying:
        staying = count(chosen.staying, "shard")
        planner.notes.append(f"Another device wrote {staying} in {lane} too, and its copy stays.")


def _plan_copies(planner: Planner, request: Forget, others: Sequence[Chosen]) -> None:
    offered = [each for each in others if each.numbers and request.lane in (None, each.lane)]
    if offered and not request.copies:
        where = listed(f"{len(each.numbers):,} in {each.lane}" for each in offered)
        planner.offer("copies", f"also erase the identical and shared copies: {where}")
    for each in others:
        if each.refused:
            beyond = count(each.refused, "shard")
            planner.notes.append(
                f"Lane {each.lane} has {beyond} alike that only its admin can erase."
            )
        if each.numbers and request.lane not in (None, each.lane):
            planner.notes.append(
                f"Lane {each.lane} keeps {count(len(each.numbers), 'shard')} alike."
            )


def _plan_exclusion(planner: Planner, request: Forget) -> None:
    if request.exclude:
        planner.will("part", f"Stops importing {request.project}, on all your devices.", "")
    else:
        planner.offer("exclude", "also stop importing this project, or its new messages will come")
