"""What the search index is given and asked. Times are microseconds since 1970 UTC."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

# The bodies of these log rows, opened. A row that is erased or will not open is left out.
BodyReader = Callable[[Sequence[int]], dict[int, str]]


class Link(Struct, array_like=True, frozen=True, gc=False):
    relation: str  # duplicates, supersedes, superseded_by or conflicts
    target: int  # a document id
    learned_time: int


class Document(Struct, gc=False):
    """A shard, or one amendment of it, as it stands now.

    An amendment has its own id, body and learned time, no title, and its shard's other fields.
    """

    id: int  # a log row: positive, nearly dense and never reused
    shard: int  # the id of the shard's own document
    body_row: int  # the log row that holds `body`; 0 for a secret, whose body is ""
    lane: int
    title: str
    tags: Sequence[str]
    body: str
    sensitivity: int
    kind: str
    domain: str
    project: str
    agent: str
    user: str
    machine: str
    thread: str
    position: int
    role: str
    event_time: int
    learned_time: int
    retracted_time: int | None = None  # when this node learned of the retraction
    valid_until: int | None = None
    verified_time: int | None = None
    prior: float | None = None
    useful: int = 0
    wrong: int = 0
    links: Sequence[Link] = ()
    recaptured: bool = False  # so its event time may have been later than it is now


class Filters(Struct, kw_only=True):
    """Each one narrows, before any cut. None and empty mean no restriction."""

    as_of: int | None = None  # learned at or before
    after: int | None = None  # happened at or after
    before: int | None = None  # happened before
    lanes: Sequence[int] | None = None  # an empty list matches nothing
    tags: Sequence[str] = ()  # all of them
    domain: str | None = None
    project: str | None = None  # a project's short name or its domain
    kind: str | None = None
    agent: str | None = None
    user: str | None = None
    machine: str | None = None
    thread: str | None = None
    role: str | None = None
    max_sensitivity: int = 2
    retracted: bool = False  # include retracted shards


class Query(Struct, kw_only=True):
    text: str
    filters: Filters
    limit: int
    now: int
    near_domain: str = ""  # the working directory's: it boosts and never excludes
    prefix: bool = False  # the last word is still being typed


class Ranked(Struct):
    shard: int
    score: float
    signals: dict[str, float]  # each signal's part of the score


Clock = Literal["event", "learned"]
ABSENT, RETRACTED = 0, 4
FACETS = ("project", "agent", "machine", "kind")


class StaleIndex(Exception):
    """The log no longer gives the text that was indexed, so the index must be rebuilt."""
