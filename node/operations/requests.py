"""One request type for each operation on shards, shared by the CLI, HTTP and MCP."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from lanes.log.lanes import PERSONAL
from node.common.settings import about
from protocol.limits import MIB

REQUEST_BYTES = 16 * MIB

When = str | float  # an ISO date or time, epoch seconds, or a span such as 7d
Id = Annotated[str, about("A shard's id, or a unique start of it")]
Limit = Annotated[int, Meta(ge=1, le=1000)]
Folder = Annotated[str, about("The caller's working directory")]
SensitivityName = Literal["normal", "private", "secret"]


class Request(Struct, kw_only=True, forbid_unknown_fields=True):
    """A misspelt field is an error: ignoring a filter would widen the answer."""


class Selection(Request, kw_only=True):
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
    retracted: Annotated[bool, about("Include retracted shards")] = False
    cwd: Annotated[str, about("What a project such as `.` is relative to")] = ""


class Listing(Selection, kw_only=True):
    private: Annotated[bool, about("For agents: include private shards' text")] = False
    excerpt_chars: Annotated[int, Meta(ge=0, le=10_000)] = 240


class Recall(Listing, kw_only=True):
    query: str
    limit: Limit = 10
    cwd: Annotated[str, about("Its project ranks higher; nothing is excluded")] = ""
    prefix: Annotated[bool, about("The last word is still being typed")] = False
    explain: Annotated[bool, about("Give each signal's part of the score")] = False


class Timeline(Listing, kw_only=True):
    by: Literal["event", "learned"] = "event"
    limit: Limit = 20
    offset: Annotated[int, Meta(ge=0, le=2**31)] = 0
    oldest_first: bool = False


class Activity(Selection, kw_only=True):
    by: Literal["event", "learned"] = "event"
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


class Capture(Request, kw_only=True):
    body: str
    title: Annotated[str, about("Not encrypted")] = ""
    tags: Annotated[list[str], about("Not encrypted")] = []
    kind: str = "note"
    lane: str = PERSONAL
    domain: str = ""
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


class Verify(Request, kw_only=True):
    id: Id
    valid_until: When | None = None


class Mark(Request, kw_only=True):
    id: Id
    verdict: Literal["useful", "wrong"]


class Forget(Request, kw_only=True):
    ids: Annotated[list[str], Meta(max_length=100_000)] = []
    matching: Annotated[str, about("Every shard that holds exactly this text")] | None = None
    project: str | None = None
    lane: str | None = None
    as_of: Annotated[When, about("Spare what was learned after a preview")] | None = None
    yes: Annotated[bool, about("Without it, only a preview")] = False
    cwd: Annotated[str, about("What a project such as `.` is relative to")] = ""


class Share(Request, kw_only=True):
    id: Id
    lane: str


class Scan(Request, kw_only=True):
    tools: list[str] = []
    dry_run: bool = False
    variables: Annotated[dict[str, str], about("Those that move a history, like CODEX_HOME")] = {}


class Import(Request, kw_only=True):
    path: Annotated[str, about("An absolute path on the node's machine, or a URL")] | None = None
    lines: Annotated[str, about("JSON Lines, in place of a path")] | None = None
    first_line: Annotated[int, Meta(ge=1, le=2**40)] = 1
    lane: str = PERSONAL


class Export(Request, kw_only=True):
    lane: str | None = None
