"""The index's tables about sessions. They say which shards to read, and hold no message's text.

A title, a recap or a hand-off is made from the log each time it is asked for, so none can outlive
its source. Each row but a subthread's follows from one shard, so a step never reads a session.
"""

from collections.abc import Sequence
from enum import IntEnum
from unicodedata import normalize

from lanes.index import prose
from lanes.intake import facts
from lanes.log.reader import Trail
from lanes.search import labels
from lanes.search.schema import LISTED, listed
from lanes.system.database import Connection, insert_rows
from protocol.entries import Content, Sensitivity
from protocol.merge import Shard

# These are the bits of a landmark's `marks`.
REQUEST, STEERING, RULE, RECAP, PLAN, PUBLISHED, FAILURE = (1 << bit for bit in range(7))

_SCHEMA = (
    "TABLE landmark (shard INTEGER PRIMARY KEY, lane INTEGER, marks INTEGER)",
    "TABLE naming (shard INTEGER PRIMARY KEY, lane INTEGER, thread TEXT, source INTEGER,"
    " time INTEGER, position INTEGER)",
    "INDEX naming_order ON naming (thread, source, time, position)",
    "TABLE edit (shard INTEGER, lane INTEGER, path TEXT, name TEXT, PRIMARY KEY (shard, path))"
    " WITHOUT ROWID",
    "INDEX edit_name ON edit (name)",
    "TABLE subthread (label INTEGER PRIMARY KEY, parent TEXT)",  # The label is a `thread` row's id.
    "INDEX subthread_parent ON subthread (parent)",
)
_WORDS_OF_A_TASK = 8  # A slash command with this many words is a request in all but form.
_BY_SHARD = ("landmark", "naming", "edit")


class TitleSource(IntEnum):
    """What a session's title may come from, the best first."""

    CHOSEN = 0
    AGENTS = 1
    REQUEST = 2
    COMMAND = 3
    PLAN = 4
    REPLY = 5
    CHATTER = 6


def create(db: Connection) -> None:
    for definition in _SCHEMA:
        db.execute(f"CREATE {definition}")


def put(db: Connection, shards: Sequence[tuple[Trail, Shard]]) -> None:
    """Call this once the search index has these shards, since it numbers their threads."""
    remove(db, [trail.document for trail, _ in shards if len(trail.entries) > 1])
    marked, naming, edits, parents = [], [], [], {}
    opened: set[tuple[str, int]] = set()
    for trail, shard in shards:
        content = shard.content
        if not content.thread:
            continue
        said, key = facts.facts_of(content), (trail.document, trail.lane.number)
        if said.parent:
            parents[content.thread, trail.lane.number] = said.parent
        if shard.sensitivity >= Sensitivity.SECRET:
            continue
        if marks := _marks(content, said):
            marked.append((*key, marks))
        if content.kind == facts.OUTCOME:
            continue
        source = _title_source(content, said)
        if source == TitleSource.REPLY:  # One in each step is enough for a last resort.
            source = None if (content.thread, key[1]) in opened else source
            opened.add((content.thread, key[1]))
        if source is not None:
            sign = -1 if source <= TitleSource.AGENTS else 1  # The latest title counts.
            order = (sign * shard.event_time, sign * content.position)
            naming.append((*key, content.thread, int(source), *order))
        edits += [(*key, path, path_parts(path)[-1]) for path in _files(content, said)]
    insert_rows(db, "REPLACE INTO landmark", marked)
    insert_rows(db, "REPLACE INTO naming", naming)
    insert_rows(db, "REPLACE INTO edit", edits)
    numbers = labels.intern(db, "thread", list(parents))
    insert_rows(db, "REPLACE INTO subthread", list(zip(numbers, parents.values(), strict=True)))


def remove(db: Connection, shards: Sequence[int]) -> None:
    if shards:
        for table in _BY_SHARD:
            db.execute(f"DELETE FROM {table} WHERE shard IN {LISTED}", (listed(shards),))
        _drop_unused_subthreads(db)


def _drop_unused_subthreads(db: Connection) -> None:
    """The search index gives a dropped thread's number to the next new one."""
    db.execute("DELETE FROM subthread WHERE label NOT IN (SELECT id FROM thread)")


def path_parts(path: str) -> list[str]:
    """Split a path of any system, for comparison by its tail."""
    parts = normalize("NFC", path).replace("\\", "/").casefold().split("/")
    return [part for part in parts if part not in ("", ".", "..")] or [""]


def _files(content: Content, said: facts.Facts) -> Sequence[str]:
    """A reply that 0.1.0 imported has no facts, but its text lists the edits."""
    if content.extra or content.role != "assistant":
        return said.files
    return prose.edited_in(content.body)


def _marks(content: Content, said: facts.Facts) -> int:
    marks = PUBLISHED if said.commits or said.pull_requests else 0
    if said.subagent:
        return marks
    if content.kind == facts.MESSAGE and content.role == "user" and not said.belongs_to:
        marks |= STEERING if said.form in (facts.ANSWER, facts.CORRECTION) else REQUEST
        return marks | (RULE if not said.form and prose.rules_in(content.body) else 0)
    is_plan = said.form == facts.PLAN and not said.belongs_to
    return marks | RECAP * (content.kind == facts.RECAP) | PLAN * is_plan | FAILURE * said.failed


def _title_source(content: Content, said: facts.Facts) -> TitleSource | None:
    if said.belongs_to:
        return None
    if content.kind == facts.TITLE:
        return TitleSource.CHOSEN if said.form == facts.NAME else TitleSource.AGENTS
    if facts.is_request(content):
        return TitleSource.CHATTER if prose.is_chatter(content.body) else TitleSource.REQUEST
    if said.form == facts.COMMAND and content.body.count(" ") >= _WORDS_OF_A_TASK:
        return TitleSource.REQUEST
    by_form = {facts.COMMAND: TitleSource.COMMAND, facts.PLAN: TitleSource.PLAN}
    return by_form.get(said.form, TitleSource.REPLY)
