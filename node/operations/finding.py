"""Operations that read: the filters that they share, timeline, show and history."""

from datetime import datetime
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from lanes.index.views import ALL_PROJECTS, Events, Hits, Showing, Shown, moment
from lanes.search.types import Filters
from node.common import times
from node.common.projects import Project
from node.common.repositories import remote_domain
from node.common.settings import about
from node.common.zones import callers_zone
from node.operations.context import Caller
from node.operations.registry import operation
from node.operations.requests import Id, Limit, Request, When
from protocol.entries import Sensitivity
from protocol.errors import InvalidInput, NotFound

_PASSED_AS_GIVEN = (
    "tags",
    "domain",
    "kind",
    "agent",
    "user",
    "machine",
    "thread",
    "role",
    "branch",
)


class Selection(Request, kw_only=True):
    # Reading a project finds the notes for all projects too. Forgetting or sharing it must not.
    finds_general_notes: ClassVar[bool] = False

    as_of: Annotated[When, about("What this node had learned by then")] | None = None
    after: Annotated[When, about("Happened at or after")] | None = None
    before: Annotated[When, about("Happened before")] | None = None
    lane: str | None = None
    domain: str | None = None
    project: Annotated[str, about("A project's name, domain or absolute folder")] | None = None
    tags: list[str] = []
    kind: str | None = None
    agent: str | None = None
    user: str | None = None
    machine: str | None = None
    thread: str | None = None
    role: str | None = None
    branch: str | None = None
    session: Annotated[str, about("A session's id, or a unique start of it")] | None = None
    file: Annotated[str, about("The turns that changed a file, named by its path's end")] | None = (
        None
    )
    retracted: Annotated[bool, about("Include retracted shards")] = False
    cwd: Annotated[str, about("What a project such as `.` is relative to")] = ""


class Reading(Selection, kw_only=True):
    finds_general_notes: ClassVar[bool] = True


class Listing(Reading, kw_only=True):
    private: Annotated[bool, about("For agents: include private shards' text")] = False
    excerpt_chars: Annotated[int, Meta(ge=0, le=10_000)] = 240


Learned = Annotated[tuple[When, When], about("Learned here from the one time, before the other")]


class Timeline(Listing, kw_only=True):
    by: Literal["event", "learned"] = "event"
    learned: Learned | None = None
    limit: Limit = 20
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    oldest_first: bool = False
    sessionless: Annotated[bool, about("Only shards that are in no session")] = False


class Activity(Reading, kw_only=True):
    by: Literal["event", "learned"] = "event"
    learned: Learned | None = None
    buckets: Limit = 60


class Show(Request, kw_only=True):
    id: Id
    as_of: When | None = None
    context: Annotated[int, Meta(ge=0, le=500, description="Neighbours on each side")] = 2
    private: Annotated[bool, about("For agents: include private shards' text")] = False
    secret: Annotated[bool, about("For people: include a secret's text")] = True


class History(Request, kw_only=True):
    id: Id
    secret: Annotated[bool, about("For people: include a secret's text")] = False


class Bucket(Struct):
    start: datetime
    end: datetime
    count: int


class Buckets(Struct):
    buckets: list[Bucket]


class Facets(Struct):
    facets: dict[str, list[tuple[str, int]]]


def time_of(given: When | None, ahead: bool = False) -> int | None:
    return None if given is None else times.parse_time(given, ahead=ahead, zone=callers_zone())


async def filters_of(caller: Caller, selection: Selection) -> Filters:
    for name in ("lane", "project", "session", "file", *_PASSED_AS_GIVEN):
        given = getattr(selection, name)
        if given == "" or given == [""]:  # such as an unset shell variable
            raise InvalidInput(f"the filter {name} is empty: give a value, or leave it out")
    filters = Filters(
        as_of=time_of(selection.as_of),
        after=time_of(selection.after),
        before=time_of(selection.before),
        lanes=caller.vault.lanes.numbers([selection.lane] if selection.lane else None),
        retracted=selection.retracted,
        **{name: getattr(selection, name) for name in _PASSED_AS_GIVEN},
    )
    if isinstance(selection, Timeline | Activity) and selection.learned:
        start, end = (times.parse_time(each, zone=callers_zone()) for each in selection.learned)
        filters.learned = start, end
    if selection.project:
        at = await caller.catalogue.domain_at(selection.project, selection.cwd)
        filters.project = at or remote_domain(selection.project) or selection.project
        filters.project_aliases = await caller.catalogue.domains_of(filters.project)
    if selection.domain and "/" in selection.domain:
        filters.domain_aliases = await caller.catalogue.domains_of(selection.domain)
    if selection.finds_general_notes:
        if filters.project:
            filters.project_aliases = [*filters.project_aliases, ALL_PROJECTS]
        if filters.domain:
            filters.domain_aliases = [*filters.domain_aliases, ALL_PROJECTS]
    if selection.session:
        filters.threads = await caller.vault.sessions.threads(selection.session)
    if selection.file:
        reveal = revealed_to(caller, getattr(selection, "private", False))
        filters.shards = await caller.vault.sessions.turns_that_changed(selection.file, reveal)
    return filters


async def one_project(caller: Caller, name: str, cwd: str) -> Project:
    """Return the one project that a name, a domain or a folder stands for."""
    at = await caller.catalogue.domain_at(name, cwd)
    directory = await caller.catalogue.directory(fresh=True)
    if at:
        return Project.of(directory.latest(at))
    candidates = directory.meant_by(name)
    # A folder that was only visited is no rival to a project that has shards.
    if domain := directory.only(name, [c for c in candidates if directory.shards[c]] or candidates):
        return Project.of(domain)
    raise NotFound(f"there is no project {name}: see `memlane project list`")


def revealed_to(caller: Caller, private: bool = False, secret: bool = False) -> Sensitivity:
    """The strictest sensitivity whose text this caller gets."""
    if caller.is_agent:
        return Sensitivity.PRIVATE if private else Sensitivity.NORMAL
    return Sensitivity.SECRET if secret else Sensitivity.PRIVATE


@operation("timeline", for_tenants=True)
async def timeline(caller: Caller, request: Timeline) -> Hits:
    """List shards by when they happened, or by when this node learned them."""
    showing = Showing(revealed_to(caller, request.private), request.excerpt_chars)
    page = (request.limit, request.offset, request.oldest_first)
    filters = await filters_of(caller, request)
    filters.sessionless = request.sessionless
    return await caller.vault.timeline(filters, request.by, showing, page)


@operation("activity", for_tenants=True)
async def activity(caller: Caller, request: Activity) -> Buckets:
    """Count shards in equal spans of time."""
    filters = await filters_of(caller, request)
    spans = await caller.vault.activity(filters, request.by, request.buckets)
    return Buckets([Bucket(moment(start), moment(end), count) for start, end, count in spans])


@operation("facets", for_tenants=True)
async def facets(caller: Caller, request: Reading) -> Facets:
    """List the projects, agents, machines and kinds that occur, with their counts."""
    return Facets(await caller.vault.facets(await filters_of(caller, request)))


@operation("show", for_tenants=True)
async def show(caller: Caller, request: Show) -> Shown:
    """Give one shard, with its neighbours in the thread."""
    reveal, as_of = revealed_to(caller, request.private, request.secret), time_of(request.as_of)
    around = Showing(revealed_to(caller, request.private))
    return await caller.vault.show(request.id, as_of, reveal, request.context, around)


@operation("history", for_tenants=True)
async def history(caller: Caller, request: History) -> Events:
    """List all that happened to a shard, with the device and both times."""
    return await caller.vault.history(request.id, revealed_to(caller, secret=request.secret))
