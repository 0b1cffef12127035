"""Forget: choose shards, show them, and erase them everywhere."""

from collections import defaultdict
from datetime import datetime

from msgspec import Struct, structs

from lanes.index import views
from lanes.index.reader import Reader, Showing
from lanes.index.views import Hit
from lanes.log.reader import Trail
from lanes.search.types import Filters
from lanes.shards import writing
from lanes.system.database import batches
from node.common import times
from node.operations.context import Caller
from node.operations.finding import filters_of, revealed_to
from node.operations.registry import operation
from node.operations.requests import Forget, Selection
from protocol.entries import Kind, Sensitivity
from protocol.errors import InvalidInput, NotAllowed
from protocol.merge import in_effect, merge

PREVIEW = 10
_STEP, _ALL = 500, 2**31


class Forgotten(Struct, kw_only=True):
    forgotten: int = 0
    matched: int = 0
    preview: list[Hit] = []  # the first few, when `yes` was not given
    as_of: datetime  # pass it back with `yes`, to forget no more than was previewed
    warnings: list[str] = []


@operation("forget", for_tenants=True)
async def forget(caller: Caller, request: Forget) -> Forgotten:
    """Erase shards on every device. Without `yes`, show what would go."""
    chosen = [bool(request.ids), request.matching is not None, request.project is not None]
    if sum(chosen) != 1 or not (request.ids or (request.matching or request.project or "").strip()):
        raise InvalidInput("say what to forget: ids, or text to match, or a project")
    vault, result = caller.vault, Forgotten(as_of=views.moment(times.now()))
    await vault.chores.finish_moves()
    if request.lane:
        vault.log.named(request.lane)  # "forgot 0" in a misspelt lane would pass for a clean one
    if not request.ids:
        await vault.indexing.catch_up()
    where = Selection(
        project=request.project,
        lane=request.lane,
        as_of=request.as_of,
        retracted=True,
        cwd=request.cwd,
    )
    filters = filters_of(caller, where)
    numbers = await vault.read(_choose, request, filters, caller.is_agent)
    result.matched = len(numbers)
    if not request.yes:
        showing = Showing(revealed_to(caller))
        result.preview = await vault.read(Reader.hits, numbers[:PREVIEW], filters, showing)
        return result
    warnings: dict[str, None] = {}
    for batch in batches(numbers, _STEP):
        result.forgotten += await vault.on_log(_forget, caller, list(batch), warnings)
    if warnings and not result.forgotten:
        raise NotAllowed(next(iter(warnings)))
    await vault.chores.erase_due()
    await vault.indexing.nearly_catch_up()
    result.warnings = list(warnings)[:PREVIEW]
    return result


def _choose(reader: Reader, request: Forget, filters: Filters, is_agent: bool) -> list[int]:
    if request.matching is not None:
        found = reader.search.containing(reader.db, reader.log.bodies, request.matching, filters)
        # A match would let an agent test guesses at a secret.
        unindexed = [] if is_agent else _in_unindexed_text(reader, request.matching, filters)
        return sorted({*found, *unindexed})
    if request.project is not None:
        return reader.search.timeline(reader.db, filters, "event", _ALL)
    trails = map(reader.find, request.ids)
    return list(dict.fromkeys(trail.document for trail in trails if merge(trail.entries)))


def _in_unindexed_text(reader: Reader, text: str, filters: Filters) -> list[int]:
    """Secrets and the reasons for retractions are only in the log."""
    plain = structs.replace(filters, retracted=False, max_sensitivity=Sensitivity.PRIVATE)
    every, indexed = (reader.search.timeline(reader.db, f, "event", _ALL) for f in (filters, plain))
    phrase = text.casefold()
    return [
        trail.document
        for batch in batches(sorted({*every} - {*indexed}), _STEP)
        for trail in reader.log.documents(batch)
        if any(
            phrase in e.opened.content.body.casefold()
            for e in in_effect(trail.entries)
            if e.kind != Kind.MARK
        )
    ]


def _forget(caller: Caller, numbers: list[int], warnings: dict[str, None]) -> int:
    log = caller.vault.log
    by_lane: dict[bytes, list[Trail]] = defaultdict(list)
    for trail in log.reader.documents(numbers):
        try:
            writing.require_reach(log.replica_of(trail), trail, "forget")
            by_lane[trail.lane.id].append(trail)
        except NotAllowed as refusal:
            warnings[str(refusal)] = None
    forgotten = 0
    for lane, trails in ((log.lanes[key], trails) for key, trails in by_lane.items()):
        remaining = writing.forget(lane, trails)
        forgotten += len(trails) - remaining
        if remaining:
            warnings[f"another device wrote the same in {lane.name}, and its copy stays"] = None
        if lane.roster.contested:
            warnings[f"lane {lane.name} is contested, so it hides and does not erase"] = None
        for other in writing.lanes_with_copies(log, trails):
            warnings[f"lane {other} has a copy, under another id: forget that too"] = None
    return forgotten
