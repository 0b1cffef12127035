"""Operations that write one shard: capture, and the verbs that add to it."""

from typing import Annotated, Literal

from msgspec import Meta

from lanes.index.views import ALL_PROJECTS, Revised, Showing
from lanes.intake.drafts import Draft
from lanes.shards.results import Stored
from lanes.vault import PERSONAL
from node.common.home import local_user
from node.common.projects import Project
from node.common.settings import about
from node.common.text import count
from node.operations.context import Caller
from node.operations.finding import revealed_to, time_of
from node.operations.plans import listed
from node.operations.registry import operation
from node.operations.requests import Id, Request, SensitivityName, When
from protocol.entries import Content, Kind, Sensitivity
from protocol.errors import InvalidInput, NotAllowed
from protocol.merge import REPLACES


class Capture(Request, kw_only=True):
    body: str
    title: Annotated[str, about("Not encrypted")] = ""
    tags: Annotated[list[str], about("Not encrypted")] = []
    kind: str = "note"
    lane: str = PERSONAL
    domain: str = ""
    all_projects: Annotated[bool, about("It holds in every project")] = False
    supersedes: Annotated[str, about("The id of a shard that this one replaces")] | None = None
    sensitivity: SensitivityName = "normal"
    at: Annotated[When, about("When it happened; by default now")] | None = None
    valid_until: When | None = None
    utility: Annotated[float, Meta(ge=0, le=1)] | None = None
    revive: Annotated[bool, about("Bring it back if it was forgotten or retracted")] = False
    thread: str = ""
    role: str = ""
    agent: str = ""
    user: str = ""
    source: str = ""
    cwd: Annotated[str, about("Gives the domain, when none is named")] = ""


class Amend(Request, kw_only=True):
    id: Id
    text: str


class Retract(Request, kw_only=True):
    id: Id
    reason: str = ""
    undo: Annotated[bool, about("Bring a retracted shard back")] = False


class Verify(Request, kw_only=True):
    id: Id
    valid_until: When | None = None


class Mark(Request, kw_only=True):
    id: Id
    verdict: Annotated[Literal["useful", "wrong", "none"], about("`none` takes marks back")]
    replace: Annotated[bool, about("In place of this device's earlier marks")] = False


@operation("capture", for_tenants=True)
async def capture(caller: Caller, request: Capture) -> Stored:
    """Store one shard. It is on disk when this returns, and a later recall finds it or warns."""
    if request.revive and caller.is_agent:
        raise NotAllowed("only the user can bring back what was forgotten or retracted")
    project = await caller.locate(request.cwd)
    if request.domain:
        project = Project(request.domain, request.domain.rpartition("/")[2])
    if request.all_projects:
        if request.domain:
            raise InvalidInput("a note is for one domain or for all projects: give only one")
        project = Project(ALL_PROJECTS, "")
    if request.supersedes == "":
        raise InvalidInput("the id to supersede is empty: give one, or leave it out")
    draft = Draft(
        request.body,
        request.title,
        tuple(request.tags),
        request.kind,
        Sensitivity[request.sensitivity.upper()],
        project.domain,
        project.name,
        request.source,
        request.thread,
        role=request.role,
        agent=request.agent,
        user=request.user or (local_user() if caller.owner_of else ""),
        event_time=time_of(request.at),
        valid_until=time_of(request.valid_until, ahead=True),
        utility=request.utility,
    )
    aliases = caller.catalogue.likely_domains(project.domain)
    stored = await caller.vault.capture(
        draft, request.lane, request.revive, caller.is_agent, aliases, request.supersedes
    )
    if caller.owner_of and caller.owner_of.consolidator and stored.status == "created":
        caller.owner_of.consolidator.offer(bytes.fromhex(stored.id))
    return stored


@operation("amend", for_tenants=True)
async def amend(caller: Caller, request: Amend) -> Revised:
    """Add a dated, searchable note to a shard."""
    return await _revise(caller, request.id, Kind.AMEND, Content(body=request.text))


@operation("retract", for_tenants=True)
async def retract(caller: Caller, request: Retract) -> Revised:
    """Withhold a shard from recall, and keep it."""
    if request.undo:
        if caller.is_agent:
            raise NotAllowed("only the user can bring back what was retracted")
        return await caller.vault.unretract(request.id, Showing(revealed_to(caller)))
    reason = Content(body=request.reason if request.reason.strip() else "")
    return await _revise(caller, request.id, Kind.RETRACT, reason)


@operation("verify", for_tenants=True)
async def verify(caller: Caller, request: Verify) -> Revised:
    """Record that a shard is still true, and perhaps until when."""
    content = Content(valid_until=time_of(request.valid_until, ahead=True))
    return await _revise(caller, request.id, Kind.VERIFY, content)


@operation("mark", for_tenants=True)
async def mark(caller: Caller, request: Mark) -> Revised:
    """Say that a shard was useful or wrong, which moves it in the ranking."""
    replaces = request.replace or request.verdict == "none"
    if replaces and caller.is_agent:
        raise NotAllowed("only the user can take marks back")
    content = Content(body=request.verdict, kind=REPLACES if replaces else "")
    return await _revise(caller, request.id, Kind.MARK, content)


async def _revise(caller: Caller, prefix: str, kind: Kind, content: Content) -> Revised:
    revised = await caller.vault.revise(prefix, kind, content, Showing(revealed_to(caller)))
    if revised.redactions:
        revised.warnings.append(f"removed {count(revised.redactions, 'credential')} from the text")
    for relation, what in (("part", "other parts of this message"), ("copy", "copies of it")):
        kin = [f"{k.id[:8]} in {k.lane}" for k in revised.untouched if k.relation == relation]
        if kin:
            revised.warnings.append(f"{what} are not retracted: {listed(kin)}")
    return revised
