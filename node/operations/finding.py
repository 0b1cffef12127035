"""Operations that read: recall, timeline, show and history."""

import os
from datetime import datetime

from msgspec import Struct, structs

from lanes.index import views
from lanes.index.reader import Reader, Showing
from lanes.index.views import Event, Hit
from lanes.search.types import Filters, Query
from node.common import times
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Activity, History, Recall, Selection, Show, Timeline, When
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput
from protocol.merge import merge

CATCHING_UP = "the index is still catching up, so some shards are not found yet"
_PASSED_AS_GIVEN = (
    "tags",
    "domain",
    "kind",
    "agent",
    "user",
    "machine",
    "thread",
    "role",
    "retracted",
)


class Hits(Struct):
    hits: list[Hit]
    warnings: list[str] = []


class Shown(Hit, kw_only=True):
    before: list[Hit] = []  # its neighbours in the thread
    after: list[Hit] = []
    accesses: int = 0  # on this node


class Events(Struct):
    id: str
    lane: str
    events: list[Event]


class Bucket(Struct):
    start: datetime
    end: datetime
    count: int


class Buckets(Struct):
    buckets: list[Bucket]


class Facets(Struct):
    facets: dict[str, list[tuple[str, int]]]


def time_of(given: When | None, ahead: bool = False) -> int | None:
    return None if given is None else times.parse_time(given, ahead=ahead)


def filters_of(caller: Caller, selection: Selection) -> Filters:
    for name in ("lane", "project", *_PASSED_AS_GIVEN):
        given = getattr(selection, name)
        if given == "" or given == [""]:  # such as an unset shell variable
            raise InvalidInput(f"the filter {name} is empty: give a value, or leave it out")
    lanes = list(caller.vault.log.lanes.values())
    chosen = [lane.number for lane in lanes if selection.lane in (None, lane.name)]
    every_lane = len(chosen) == len(caller.vault.log.by_number)
    return Filters(
        as_of=time_of(selection.as_of),
        after=time_of(selection.after),
        before=time_of(selection.before),
        lanes=None if every_lane else chosen,
        project=_project(caller, selection),
        **{name: getattr(selection, name) for name in _PASSED_AS_GIVEN},
    )


def _project(caller: Caller, selection: Selection) -> str | None:
    """A folder stands for its project's domain."""
    project = selection.project
    if project and project.partition("/")[0] in (".", ".."):
        project = os.path.normpath(os.path.join(selection.cwd, project))
    if not project or not (os.path.isabs(project) or project in (".", "..")):
        return project
    if not os.path.isabs(project) or not (domain := caller.locate(project).domain):
        raise InvalidInput(f"{project} is in no project: give a project's name or its full path")
    return domain


def revealed_to(caller: Caller, private: bool = False, secret: bool = False) -> Sensitivity:
    """The strictest sensitivity whose text this caller gets."""
    if caller.is_agent:
        return Sensitivity.PRIVATE if private else Sensitivity.NORMAL
    return Sensitivity.SECRET if secret else Sensitivity.PRIVATE


def _hits(caller: Caller, hits: list[Hit]) -> Hits:
    is_behind = caller.vault.index.is_busy or caller.vault.indexing.is_failing
    return Hits(hits, [CATCHING_UP] if is_behind else [])


@operation("recall", for_tenants=True)
async def recall(caller: Caller, request: Recall) -> Hits:
    """Search the memory."""
    query = Query(
        text=request.query,
        filters=filters_of(caller, request),
        limit=request.limit,
        now=times.now(),
        near_domain=caller.locate(request.cwd).domain if request.cwd else "",
        prefix=request.prefix,
    )
    showing = Showing(revealed_to(caller, request.private), request.excerpt_chars, request.explain)
    await caller.vault.indexing.nearly_catch_up()
    return _hits(caller, await caller.vault.read(Reader.recall, query, showing))


@operation("timeline", for_tenants=True)
async def timeline(caller: Caller, request: Timeline) -> Hits:
    """List shards by when they happened, or by when this node learned them."""
    showing = Showing(revealed_to(caller, request.private), request.excerpt_chars)
    page = (request.limit, request.offset, request.oldest_first)
    await caller.vault.indexing.nearly_catch_up()
    filters = filters_of(caller, request)
    return _hits(
        caller, await caller.vault.read(Reader.timeline, filters, request.by, showing, *page)
    )


@operation("activity", for_tenants=True)
async def activity(caller: Caller, request: Activity) -> Buckets:
    """Count shards in equal spans of time."""
    asked = (filters_of(caller, request), request.by, request.buckets)
    spans = await caller.vault.read(lambda reader: reader.search.activity(reader.db, *asked))
    return Buckets([Bucket(views.moment(a), views.moment(b), count) for a, b, count in spans])


@operation("facets", for_tenants=True)
async def facets(caller: Caller, request: Selection) -> Facets:
    """List the projects, agents, machines and kinds that occur, with their counts."""
    filters = filters_of(caller, request)
    return Facets(await caller.vault.read(lambda reader: reader.search.facets(reader.db, filters)))


@operation("show", for_tenants=True)
async def show(caller: Caller, request: Show) -> Shown:
    """Give one shard, with its neighbours in the thread."""
    as_of = time_of(request.as_of)

    def read(reader: Reader) -> Shown:
        trail, shard = reader.find_live(request.id, as_of)
        reveal = revealed_to(caller, request.private, request.secret)
        shown = Shown(**structs.asdict(reader.hit(trail, shard, Showing(reveal), as_of)))
        if request.context and shard.content.thread:
            showing = Showing(revealed_to(caller, request.private))
            filters = Filters(as_of=as_of)
            shown.before, shown.after = reader.neighbours(trail, request.context, filters, showing)
        accessed = caller.vault.indexing.accessed
        accessed.append(trail.document)
        saved = reader.search.accesses(reader.db, trail.document)
        shown.accesses = saved + accessed.count(trail.document)
        return shown

    await caller.vault.indexing.nearly_catch_up()
    return await caller.vault.read(read)


@operation("history", for_tenants=True)
async def history(caller: Caller, request: History) -> Events:
    """List all that happened to a shard, with the device and both times."""

    def read(reader: Reader) -> Events:
        trail = reader.find(request.id)
        shard = merge(trail.entries)
        reveal = revealed_to(caller, secret=request.secret)
        events = views.history(trail, show_text=shard is not None and shard.sensitivity <= reveal)
        return Events(trail.id.hex(), trail.lane.name, events)

    return await caller.vault.read(read)
