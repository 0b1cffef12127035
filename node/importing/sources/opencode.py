"""OpenCode: the tree of JSON files, and both generations of its database."""

import math
import os
import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation, text_digest
from node.importing.parsing.databases import GrowingDatabase, opened, tables
from node.importing.parsing.decoding import companion, moment, read_bytes, text_of
from node.importing.parsing.places import Home, Place, Stamp, database_stamp, joint_stamp
from node.importing.parsing.reading import Position, Reading, Seen
from node.importing.parsing.results import answer_in, field, result_of, text_in
from node.importing.parsing.resuming import EarlierChange, Replay, resumed
from node.importing.parsing.steps import NOT_RUN, REFUSED, Call

_UNTITLED = ("New session - ", "Child session - ")
_FORK_TITLE = re.compile(r".* \(fork #\d+\)", re.DOTALL)  # It repeats the title of its origin.
_SESSION_COLUMNS = ("id", "directory", "parent_id", "title", "time_created", "time_updated")


class Time(Struct):
    created: float | None = None
    updated: float | None = None


class State(Struct):
    input: Input = None
    status: object = None
    output: object = None
    content: object = None
    error: object = None
    metadata: object = None


class Part(Struct):
    type: str | None = None
    text: Any = None
    synthetic: bool | None = None
    tool: str | None = None
    name: str | None = None
    state: State | str | None = None


class Message(Struct):
    role: str | None = None
    time: Time | None = None
    summary: Any = None  # true on the assistant's summary of a compacted session
    text: str | None = None
    content: list[Part] | None = None
    path: object = None


class Session(Struct):
    id: str
    directory: str = ""
    parentID: object = None
    title: object = None
    time: Time = msgspec.field(default_factory=Time)
    has_parent: bool = False  # its parent is in the same history


class Thread(Context):
    opening: str = ""  # a digest of the first message, for a tool that knows messages by it


class Stored(NamedTuple):
    record: str
    message: Message
    created: object
    parts: list[Part]
    order: object = None  # the value of the column by which its table sorts it

    @property
    def time(self) -> int | None:
        return moment(self.message.time and self.message.time.created) or moment(self.created)


_UNSPOKEN = Message()  # This stands for a row that is neither a prompt nor a reply.
# A tool that is built on OpenCode can revise a session's messages, from the checkpoint on.
Revise = Callable[[list[Stored], Thread], list[Stored]]


def places(home: Home) -> list[Place]:
    root = home.folder("XDG_DATA_HOME", ".local/share") / "opencode"
    return [
        *databases(root, ("opencode.db", "opencode-*.db"), home.environ.get("OPENCODE_DB")),
        Place(root / "storage/session", ("*/*.json",), _tree_stamp),
        Place(root / "storage/message", ("*",), _orphan_stamp),
    ]


def databases(root: Path, usual: tuple[str, ...], chosen: str | None) -> list[Place]:
    found = [Place(root, usual, database_stamp, polled=True)]
    if chosen:
        named = root / chosen
        found.append(Place(named.parent, (named.name,), database_stamp, polled=True))
    return found


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.suffix == ".json":
        if session := reading.decode(read_bytes(path), Session):
            session.has_parent = _has_file(path.parents[2], text_of(session.parentID))
            yield from _read_tree(reading, path.parents[2], path.stem, session)
    elif path.is_dir():
        yield from _read_tree(reading, path.parents[1], path.name, Session(path.name))
    else:
        yield from read_database(reading)


def _tree_stamp(path: str) -> Stamp:
    """Stamp a session with its latest messages, which can grow while its own file is unchanged."""
    return joint_stamp(path, *_latest(Path(path).parents[2], Path(path).stem))


def _orphan_stamp(path: str) -> Stamp:
    """Stamp a folder of messages, which is read by itself only if its session's file is gone."""
    storage, session = Path(path).parents[1], Path(path).name
    if _has_file(storage, session) or not (latest := _latest(storage, session)):
        raise OSError(0, "not the messages of a lost session")
    return joint_stamp(*latest)


def _has_file(storage: Path, session: str) -> bool:
    name = f"{session}.json"
    folders = (storage / "session").glob("*/")
    return bool(session) and any(os.path.exists(folder / name) for folder in folders)


def _latest(storage: Path, session: str) -> list[str]:
    messages = _files(storage / "message" / session)[-2:]
    parts = [part for message in messages for part in _files(storage / "part" / message.stem)]
    return list(map(str, messages + parts))


def _files(folder: Path) -> list[Path]:
    names = os.listdir(folder) if folder.is_dir() else ()
    return [folder / name for name in sorted(names) if name.endswith(".json")]


def _read_tree(reading: Reading, storage: Path, name: str, session: Session) -> Iterator[Draft]:
    messages = []
    for file in _files(storage / "message" / name):
        if message := reading.decode(read_bytes(file), Message):
            files = _files(storage / "part" / file.stem)
            parts = (reading.decode(read_bytes(part), Part) for part in files)
            messages.append(Stored(file.stem, message, None, [part for part in parts if part]))
    with reading.conversations() as conversations:
        seen = conversations.setdefault("", Seen())
        if _may_have_copies(session, messages, seen):
            _note_copies(seen, messages, _earlier_in_tree(reading.path, session, messages))
        yield from _drafts(Replay(reading, seen, Thread()), session, messages, seen.copied)


def read_database(reading: Reading, revise: Revise | None = None) -> Iterator[Draft]:
    """Yield what is new. Without `revise`, messages go by their ids, which a fork's copies lack."""
    with opened(reading.path) as db:
        present, database = tables(db), GrowingDatabase(reading, db)
        sessions: dict[str, Session] = {}
        for table in sorted(present & {"session", "session_v2"}):
            sessions.update(_sessions(db, table))
        reading.strange += not present & {"session_message", "part"}
        for table, needs, owner, load in (
            ("session_message", "session_message", "id", _load_v2),
            ("part", "message", "message_id", _load_v1),
        ):
            if not {table, needs} <= present:
                continue
            columns = f"session_id, {owner}, time_updated"
            changes = database.changes(table, columns, partial(_versions, db, table))
            for name, seen in database.sessions(table).items():
                session = sessions.get(name) or Session(name)
                label = text_digest(f"{session.title} {session.time.updated}")
                if name not in changes and seen.label == label:
                    continue
                session.has_parent, seen.label = text_of(session.parentID) in sessions, label
                database.repeat_if_asked(seen, name)
                rows = partial(load, db, reading, name)
                replay, messages = resumed(
                    seen, partial(_resume, reading, seen, rows, changes.get(name, set()), revise)
                )
                if not revise and _may_have_copies(session, messages, seen):
                    _note_copies(seen, messages, _earlier_in_database(db, session, sessions))
                yield from _drafts(replay, session, messages, seen.copied)
        database.save()


def _resume(
    reading: Reading,
    seen: Seen,
    rows: Callable[[object], Iterator[Stored]],
    changed: set[object],
    revise: Revise | None,
) -> tuple[Replay[Thread], list[Stored]]:
    saved, replay = seen.checkpoint, Replay(reading, seen, Thread())
    messages = list(rows(saved.place[0] if saved else None))
    if saved and (not messages or changed - {each.record for each in messages}):
        raise EarlierChange
    messages = [each for each in messages if each.message is not _UNSPOKEN]
    messages = revise(messages, replay.context) if revise else messages
    if saved and (not messages or (messages[0].order, messages[0].record) != saved.place):
        raise EarlierChange
    return replay, messages


def _may_have_copies(session: Session, messages: list[Stored], seen: Seen) -> bool:
    """A fork names no origin. It opens with copies, which have new ids but their old times."""
    first = next((each.time for each in messages if (each.time or 0) > seen.copied), None)
    created = moment(session.time.created)
    if first and created:
        return first < created
    return bool(first and _FORK_TITLE.fullmatch(text_of(session.title)))


def _note_copies(seen: Seen, messages: list[Stored], earlier: set[int | None]) -> None:
    """Note how far a fork repeats earlier sessions, given the times of their messages.

    If its origin is gone, the copies are all that is left of it, and are imported.
    """
    seen.copied = max([seen.copied, *(m.time for m in messages if m.time and m.time in earlier)])


def _earlier_in_database(
    db: sqlite3.Connection, fork: Session, sessions: dict[str, Session]
) -> set[int | None]:
    ranked = sorted(sessions.values(), key=lambda session: session.time.created or 0)
    earlier = {each.id for each in takewhile(lambda each: each is not fork, ranked)}
    own = " UNION ".join(
        f"SELECT time_created FROM {table} WHERE session_id = ?1"
        for table in tables(db) & {"message", "session_message"}
    )
    return {
        moment(time)
        for table in tables(db) & {"message", "session_message"}
        for session, time in db.execute(
            f"SELECT session_id, time_created FROM {table} WHERE time_created IN ({own})",
            (fork.id,),
        )
        if session in earlier and time < (fork.time.created or math.inf)
    }


def _earlier_in_tree(path: Path, fork: Session, messages: list[Stored]) -> set[int | None]:
    """A fork's origin is in the same project, and was in use when the first copy was said."""
    times, first = set[int | None](), messages[0].time or 0
    for file in _files(path.parent):
        time = (companion(file, Session) or Session("")).time
        is_earlier = (time.created or 0) < (fork.time.created or 0)
        if is_earlier and (moment(time.updated) or first) >= first:
            said = (companion(f, Message) for f in _files(path.parents[2] / "message" / file.stem))
            times.update(moment(each.time.created) for each in said if each and each.time)
    return {time for time in times if time and time < (moment(fork.time.created) or 0)}


def _sessions(db: sqlite3.Connection, table: str) -> dict[str, Session]:
    present = {row[1] for row in db.execute(f"PRAGMA table_info({table})")}
    columns = (c if c in present else "NULL" for c in _SESSION_COLUMNS)
    rows = db.execute(f"SELECT {', '.join(columns)} FROM {table} ORDER BY rowid")
    return {
        name: Session(name, text_of(folder), parent, title, Time(*map(_number, times)))
        for name, folder, parent, title, *times in rows
    }


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) else None


def _versions(db: sqlite3.Connection, table: str) -> dict[str, str]:
    """Sessions come in the order of writing, so that a fork follows the session that it copies."""
    columns = "session_id, count(*), total(time_updated)"
    rows = db.execute(f"SELECT {columns} FROM {table} GROUP BY 1 ORDER BY min(rowid)")
    return {session: f"{count} {times}" for session, count, times in rows if text_of(session)}


def _load_v1(
    db: sqlite3.Connection, reading: Reading, session: str, since: object
) -> Iterator[Stored]:
    chosen, values = "FROM message WHERE session_id = ?", [session, since][: 1 + bool(since)]
    chosen += " AND time_created >= ?" if since else ""
    parts = defaultdict[str, list[Part]](list)
    query = f"SELECT message_id, data FROM part WHERE message_id IN (SELECT id {chosen})"
    for owner, data in db.execute(f"{query} ORDER BY message_id, id", values):
        if part := reading.decode(data, Part):
            parts[owner].append(part)
    query = f"SELECT id, time_created, data {chosen} ORDER BY 2, 1"
    for record, created, data in db.execute(query, values):
        if message := reading.decode(data, Message):
            yield Stored(str(record), message, created, parts[record], created)


def _load_v2(
    db: sqlite3.Connection, reading: Reading, session: str, since: object
) -> Iterator[Stored]:
    """Rows of other types come without their data, so that a change to one is accounted for."""
    query = f"""SELECT id, type, time_created, seq,
            CASE WHEN type IN ('user', 'assistant') THEN data END
        FROM session_message WHERE session_id = ? {"AND seq >= ?" if since else ""} ORDER BY seq"""
    for record, role, created, order, data in db.execute(
        query, [session, since][: 1 + bool(since)]
    ):
        if role not in (USER, ASSISTANT):
            yield Stored(str(record), _UNSPOKEN, created, [], order)
        elif message := reading.decode(data, Message):
            message.role = role
            parts = message.content or [Part("text", message.text)]
            yield Stored(str(record), message, created, parts, order)


def _drafts(
    replay: Replay[Thread], session: Session, messages: list[Stored], copied: int
) -> list[Draft]:
    conversation, context = replay.conversation, replay.context
    folders = (text_of(field(each.message.path, "cwd")) for each in messages)
    context.thread = session.id
    context.folder = session.directory or context.folder or next(filter(None, folders), "")
    context.parent, context.is_subagent = text_of(session.parentID), bool(session.parentID)
    for each, place in zip(messages, _places(messages), strict=True):
        is_copy = 0 < (each.time or 0) <= copied
        replay.begin(place)
        if is_copy != context.is_copy:
            conversation.end_turn()
            context.is_copy = is_copy
        # A subagent's prompts come from its parent. If that is gone, only they tell of the task.
        is_delegated = session.has_parent and each.message.role == USER
        _add(conversation, each, (lambda prompt: "") if is_delegated else str)
    title = text_of(session.title)
    return replay.finish(
        "" if title.startswith(_UNTITLED) or _FORK_TITLE.fullmatch(title) else title
    )


def _places(messages: list[Stored]) -> list[Position | None]:
    """The latest reply may still be written, even after later prompts that wait for it."""
    last = max((n for n, each in enumerate(messages) if each.message.role == ASSISTANT), default=0)
    return [
        (each.order, each.record)
        if 0 < n <= last and isinstance(each.order, int) and each.order != messages[n - 1].order
        else None
        for n, each in enumerate(messages)
    ]


def _add(conversation: Conversation, stored: Stored, own_words: Callable[[str], str]) -> None:
    """Add a message under its id, the only thing that OpenCode's three formats share."""
    record, message, parts, time = stored.record, stored.message, stored.parts, stored.time
    if message.role not in (USER, ASSISTANT):
        conversation.reading.strange += 1
    elif message.summary is not True:
        texts = [text_of(part.text) for part in parts if part.type == "text" and not part.synthetic]
        conversation.said(
            message.role, "\n\n".join(filter(None, texts)), record, time, "", own_words
        )
        for number, part in enumerate(parts):
            if part.type == "tool" and isinstance(part.state, State):
                call = conversation.call(part.tool or part.name, part.state.input)
                conversation.did([call], record, time)
                _result(conversation, call, part.state, f"{record}/{number}", time)


def _result(
    conversation: Conversation, call: Call, state: State, record: str, time: int | None
) -> None:
    error = text_of(field(state.error, "message") or state.error)
    answers = field(state.metadata, "answers")
    if error.removeprefix("Error: ").startswith("The user rejected permission"):
        conversation.undone(call, REFUSED)
        conversation.corrected(error.partition("following feedback:")[2], record, time)
    elif "The user has specified a rule" in error[:50]:
        conversation.undone(call, NOT_RUN)
    elif call.questions and isinstance(answers, list):
        asked = list(zip(call.questions, map(answer_in, answers), strict=False))
        conversation.answered(asked, record, time)
    elif state.status in ("completed", "error"):
        output = text_in(state.output or state.content) or error
        conversation.ended(call, result_of(output, field(state.metadata, "exit"), error))
