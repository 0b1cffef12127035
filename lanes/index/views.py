"""Shards and their histories as callers see them, on every interface."""

from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct, structs

from lanes.index.documents import link_targets, title_of
from lanes.intake.facts import NO_FACTS, Commit, facts_of
from lanes.log.reader import Trail
from lanes.search import utility
from protocol.entries import Kind, Sensitivity
from protocol.merge import Shard, Stored, covering, in_effect, tombstones

ALL_PROJECTS = "*"  # the domain of a note that is for every project
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_KIND_NAMES = {kind.value: kind.name.lower() for kind in Kind}


class Note(Struct):
    text: str
    device: str
    event_time: datetime
    learned_time: datetime


class LinkView(Struct):
    relation: str
    id: str


class ShardView(Struct, kw_only=True):
    id: str
    lane: str
    title: str
    body: str
    withheld: bool  # the body and notes are left out, because of the sensitivity
    tags: list[str]
    kind: str
    sensitivity: str
    domain: str
    project: str
    device: str
    agent: str
    user: str
    branch: str
    thread: str
    position: int
    role: str
    source: str
    fingerprint: str
    form: str
    belongs_to: str
    exit_status: int | None
    failed: bool
    output_withheld: bool
    files: tuple[str, ...]
    commits: tuple[Commit, ...]
    pull_requests: tuple[str, ...]
    subagent: bool
    parent: str
    folder: str
    event_time: datetime
    time_estimated: bool
    learned_time: datetime
    valid_until: datetime | None
    last_verified: datetime | None
    utility: float | None
    useful: int
    wrong: int
    state: str  # live, expired or retracted
    amendments: list[Note]
    retraction: Note | None
    links: list[LinkView]


class Hit(ShardView, kw_only=True):
    session: str = ""  # For a subagent, this is its parent's thread.
    session_title: str = ""
    session_short_id: str = ""  # eight characters, or as many more as make it unique
    score: float = 0.0
    excerpt: str = ""
    matches: list[tuple[int, int]] = []  # ranges of characters in the excerpt
    signals: dict[str, float] | None = None


class Event(Struct):
    kind: str
    device: str
    event_time: datetime | None  # by its author's clock; erased with the text
    learned_time: datetime
    effect: str  # applied, forgotten, held, unreadable or none
    text: str = ""


class Kin(Struct):
    id: str
    lane: str
    relation: str  # `part` of the same message, or `copy`


class Revised(Hit, kw_only=True):
    redactions: int = 0  # credentials removed from the new text
    untouched: list[Kin] = []  # After a retract, these shards still say the same.
    warnings: list[str] = []


class Hits(Struct):
    hits: list[Hit]
    warnings: list[str] = []


class Shown(Hit, kw_only=True):
    before: list[Hit] = []  # its neighbours in the thread
    after: list[Hit] = []
    accesses: int = 0  # on this node
    own_mark: str = "none"  # this device's latest verdict


class Events(Struct):
    id: str
    lane: str
    events: list[Event]


class Session(Struct, kw_only=True):
    id: str
    short_id: str  # eight characters, or as many more as make it unique
    title: str
    recap: str
    agent: str
    device: str
    project: str
    domain: str
    branch: str
    folder: str
    started: datetime
    ended: datetime
    shards: int
    files: list[str]
    commits: list[Commit]
    pull_requests: list[str]


class Blamed(Session, kw_only=True):
    prompt: str  # the request that led to the session's last change of the file
    path: str  # the file, as the session named it


class Turn(Hit, kw_only=True):
    continues: bool = False  # It is a later part of a long message.
    forgotten_before: bool = False


class Transcript(Struct):
    session: Session
    turns: list[Turn]
    offset: int
    total: int
    next_offset: int | None


class Failure(Struct):
    command: str
    exit_status: int | None
    output: str
    passed_later: bool
    requests_since: int


class Handoff(Struct, kw_only=True):
    """What another agent needs to carry on. Each text is on one line, but for a failure's."""

    session: Session
    goal: str
    requests: list[str]  # the latest, in order
    plan: str
    instructions: list[str]
    decisions: list[str]
    files: list[str]  # the most edited first, and those outside the project last
    commands: list[str]  # builds, tests and checks whose last run passed
    last_failure: Failure | None
    outcome: str
    next_step: str


class Brief(Struct):
    """A session in three lines."""

    session: Session
    goal: str
    outcome: str
    next_step: str


class Showing(Struct):
    """How much of each shard a caller gets."""

    reveal: int = Sensitivity.PRIVATE
    excerpt_chars: int = 240
    explain: bool = False


def moment(microseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=microseconds)


def shard_fields(trail: Trail, shard: Shard, now: int, reveal: int) -> dict[str, Any]:
    """`reveal` is the strictest sensitivity whose text the caller may have."""
    content, withheld = shard.content, shard.sensitivity > reveal
    verified = shard.verification.opened.content.time if shard.verification else None
    expired = content.valid_until is not None and content.valid_until <= now
    targets = link_targets(trail, shard)

    def note(entry: Stored) -> Note:
        said = entry.opened.content
        text = "" if withheld else said.body
        return Note(text, trail.device(entry), moment(said.time), moment(entry.learned))

    return {
        "id": trail.id.hex(),
        "lane": trail.lane.name,
        "title": title_of(shard),
        "body": "" if withheld else content.body,
        "withheld": withheld,
        "tags": list(shard.tags),
        "kind": content.kind,
        "sensitivity": Sensitivity(shard.sensitivity).name.lower(),
        "domain": content.domain,
        "project": content.project,
        "device": trail.device(shard.capture),
        "agent": content.agent,
        "user": content.user,
        "branch": content.branch,
        "thread": content.thread,
        "position": content.position,
        "role": content.role,
        "source": content.source,
        # It is a hash of the text, so it would confirm a guess.
        "fingerprint": "" if withheld else content.fingerprint.hex(),
        **structs.asdict(NO_FACTS if withheld else facts_of(content)),
        "event_time": moment(shard.event_time),
        "time_estimated": content.estimated,
        "learned_time": moment(shard.learned),
        "valid_until": None if content.valid_until is None else moment(content.valid_until),
        "last_verified": None if verified is None else moment(verified),
        "utility": _utility(shard, now - max(shard.event_time, verified or 0)),
        "useful": shard.useful,
        "wrong": shard.wrong,
        "state": "retracted" if shard.retraction else "expired" if expired else "live",
        "amendments": [note(entry) for entry in shard.amendments],
        "retraction": note(shard.retraction) if shard.retraction else None,
        "links": [
            LinkView(link.opened.content.kind, target.hex())
            for link, target in zip(shard.links, targets, strict=True)
        ],
    }


def history(trail: Trail, show_text: bool) -> list[Event]:
    """List every entry. After a forget it shows that each happened, and not what was said."""
    forgets, applied = tombstones(trail.entries), {e.row for e in in_effect(trail.entries)}
    events = []
    for entry in sorted(trail.entries, key=lambda entry: entry.rank):
        effect = "applied" if entry.row in applied else "none" if entry.plain else "unreadable"
        effect = (
            "forgotten" if covering(entry, forgets) else "held" if entry.role is None else effect
        )
        kind = _KIND_NAMES.get(entry.kind, "unknown")
        event = Event(kind, trail.device(entry), None, moment(entry.learned), effect)
        if entry.plain and effect != "forgotten":
            said = entry.plain.content
            event.event_time = moment(said.time)
            if show_text and effect == "applied":
                event.text = said.kind if entry.kind == Kind.LINK else said.body
        events.append(event)
    return events


def _utility(shard: Shard, age: int) -> float:
    """Return what ranking uses, on the prior's scale. A new shard with no marks shows its prior."""
    judged = utility.NEUTRAL_PRIOR + utility.merit(shard.content.utility, shard.useful, shard.wrong)
    decay = utility.FRESHNESS - utility.freshness(max(age, 0))
    return float(round(min(max(judged - decay, 0), 1), 3))
