"""What the search index is given and asked. Times are microseconds since 1970 UTC."""

from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import Literal

from msgspec import Struct

# A reader returns the decrypted bodies of log rows. It leaves out those erased or unreadable.
BodyReader = Callable[[Sequence[int]], dict[int, str]]


class Link(Struct, array_like=True, frozen=True, gc=False):
    relation: str  # This is duplicates, supersedes, superseded_by or conflicts.
    target: int  # This is a document's id.
    learned_time: int


class Document(Struct, gc=False):
    """A shard, or one amendment of it, as it stands now.

    An amendment has its own id, body and learned time, no title, and its shard's other fields.
    """

    id: int  # An id is a row of the log, so ids are positive, nearly dense and never reused.
    shard: int  # This is the id of the shard's own document.
    body_row: int  # This log row has `body`. For a secret the row is 0, and the body is empty.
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
    retracted_time: int | None = None  # This is when this node learned of the retraction.
    valid_until: int | None = None
    verified_time: int | None = None
    prior: float | None = None
    useful: int = 0
    wrong: int = 0
    links: Sequence[Link] = ()
    # A shard that was captured again may once have had a later event time.
    recaptured: bool = False
    branch: str = ""
    form: str = ""  # This and the next two are facts of a session's shard.
    failed: bool = False
    output_withheld: bool = False


class Filters(Struct, kw_only=True):
    """Every filter applies before results are cut to a limit. None or empty restricts nothing."""

    as_of: int | None = None  # The shard was learned at or before this time.
    after: int | None = None  # The shard's event happened at or after this time.
    before: int | None = None  # The shard's event happened before this time.
    learned: tuple[int, int] | None = None  # It was learned from the one time, before the other.
    lanes: Sequence[int] | None = None  # Here alone, an empty list matches nothing.
    tags: Sequence[str] = ()  # A shard must have all of these.
    domain: str | None = None
    project: str | None = None  # This is a project's short name or its domain.
    # Shards of these other domains pass `domain`, or `project`, too.
    domain_aliases: Sequence[str] = ()
    project_aliases: Sequence[str] = ()
    kind: str | None = None
    agent: str | None = None
    user: str | None = None
    machine: str | None = None
    thread: str | None = None
    role: str | None = None
    branch: str | None = None
    threads: Sequence[str] | None = None  # Any of these. An empty list matches nothing.
    other_than: Sequence[str] = ()  # A shard must be in none of these threads.
    sessionless: bool = False
    shards: Sequence[int] | None = None  # Likewise, by their numbers.
    max_sensitivity: int = 2
    retracted: bool = False  # If true, retracted shards pass too.
    # If true, the reader drops what is expired or mostly marked wrong. The index does not.
    sound: bool = False


class Query(Struct, kw_only=True):
    text: str
    filters: Filters
    limit: int
    now: int
    # Shards of the working directory's domain, or domains, rank higher. No others are excluded.
    near_domain: str | Sequence[str] = ""
    prefix: bool = False  # If true, the last word is still being typed.
    zone: tzinfo | None = None  # Dates in the text mean this zone, or else the node's.
    live_on: str = ""  # The caller is an agent on this machine, whose present turn is left out.
    is_error: bool = False  # If true, the text is an error message, whatever its words.
    readable: int = 2  # This is the strictest sensitivity whose text the caller may have.


class Term(Struct, frozen=True):
    word: str
    stems: tuple[str, ...]
    weight: float
    prefix: str  # Any word that starts with this matches too.


class Ranked(Struct):
    shard: int
    score: float
    signals: dict[str, float]  # This has each signal's part of the score.
    prompt: int = 0  # For an agent's reply, this is the person's prompt that it answers.
    # For a prompt this is its answer, and for a failure what was done about it.
    sequel: Sequence[int] = ()


class Findings(Struct):
    ranked: list[Ranked] = []
    closeness: float = 0.0  # This is how well the nearest hit fits the query, from 0 to about 1.
    confident: bool = False
    unknown_words: list[str] = []
    terms: list[Term] = []  # These are the query's words, weighed by how much each tells.


class Tally(Struct, frozen=True):
    """The shards that have one domain and project name."""

    domain: str
    name: str
    shards: int
    last_learned: int


Clock = Literal["event", "learned"]
ABSENT, RETRACTED = 0, 4
FACETS = ("project", "agent", "machine", "kind")


class StaleIndex(Exception):
    """The log no longer gives the text that was indexed, so the index must be rebuilt."""
