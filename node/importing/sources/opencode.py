"""OpenCode: the tree of JSON files, and both generations of its database."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation, text_digest
from node.importing.parsing.databases import opened, tables
from node.importing.parsing.decoding import moment, read_bytes, text_of
from node.importing.parsing.places import Home, Place, Stamp, database_stamp, joint_stamp
from node.importing.parsing.reading import Reading, Seen, advance
from node.importing.parsing.results import answer_in, field, result_of, text_in
from node.importing.parsing.steps import NOT_RUN, REFUSED, Call

_UNTITLED = ("New session - ", "Child session - ")


class Time(Struct):
    created: float | None = None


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
    has_parent: bool = False  # its parent is in the same history


class Stored(NamedTuple):
    record: str
    message: Message
    created: object
    parts: list[Part]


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
    yield from reading.unseen(_drafts(reading, session, messages))


def read_database(
    reading: Reading, revise: Callable[[Iterable[Stored]], list[Stored]] = list
) -> Iterator[Draft]:
    """Yield what is new. A tool that is built on OpenCode can `revise` each session's messages."""
    with opened(reading.path) as db, reading.conversations() as seen:
        present = tables(db)
        sessions: dict[str, Session] = {}
        for table in sorted(present & {"session", "session_v2"}):
            sessions.update(_sessions(db, table))
        current = _versions(db, "session_message") if "session_message" in present else {}
        older = _versions(db, "part") if {"message", "part"} <= present else {}
        reading.strange += not present & {"session_message", "part"}
        for generation, versions, load in (("2", current, _load_v2), ("1", older, _load_v1)):
            for name, rows in versions.items():
                session = sessions.get(name) or Session(name)
                session.has_parent = text_of(session.parentID) in sessions
                mark = seen.setdefault(f"{generation}/{name}", Seen())
                version = f"{rows} {text_digest(text_of(session.title))}"
                if mark.version != version:
                    drafts = _drafts(reading, session, revise(load(db, reading, name)))
                    mark.version = version
                    yield from advance(mark, drafts)


def _sessions(db: sqlite3.Connection, table: str) -> dict[str, Session]:
    present = {row[1] for row in db.execute(f"PRAGMA table_info({table})")}
    columns = (c if c in present else "NULL" for c in ("id", "directory", "parent_id", "title"))
    rows = db.execute(f"SELECT {', '.join(columns)} FROM {table}")
    return {name: Session(name, text_of(folder), *rest) for name, folder, *rest in rows}


def _versions(db: sqlite3.Connection, table: str) -> dict[str, str]:
    """Sessions come in the order of writing, so that a fork follows the session that it copies."""
    columns = "session_id, count(*), total(time_updated)"
    rows = db.execute(f"SELECT {columns} FROM {table} GROUP BY 1 ORDER BY min(rowid)")
    return {session: f"{count} {times}" for session, count, times in rows if text_of(session)}


def _load_v1(db: sqlite3.Connection, reading: Reading, session: str) -> Iterator[Stored]:
    parts = defaultdict[str, list[Part]](list)
    query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
    for owner, data in db.execute(query, (session,)):
        if part := reading.decode(data, Part):
            parts[owner].append(part)
    query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY 2, 1"
    for record, created, data in db.execute(query, (session,)):
        if message := reading.decode(data, Message):
            yield Stored(str(record), message, created, parts[record])


def _load_v2(db: sqlite3.Connection, reading: Reading, session: str) -> Iterator[Stored]:
    query = (
        "SELECT id, type, time_created, data FROM session_message"
        " WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq"
    )
    for record, role, created, data in db.execute(query, (session,)):
        if message := reading.decode(data, Message):
            message.role = role
            parts = message.content or [Part("text", message.text)]
            yield Stored(str(record), message, created, parts)


def _drafts(reading: Reading, session: Session, messages: list[Stored]) -> list[Draft]:
    folders = (text_of(field(each.message.path, "cwd")) for each in messages)
    context = Context(session.id, session.directory or next(filter(None, folders), ""))
    context.parent, context.is_subagent = text_of(session.parentID), bool(session.parentID)
    conversation = Conversation(reading, context)
    for each in messages:
        # A subagent's prompts come from its parent. If that is gone, only they tell of the task.
        is_delegated = session.has_parent and each.message.role == USER
        _add(conversation, each, (lambda prompt: "") if is_delegated else str)
    title = text_of(session.title)
    return conversation.with_title("" if title.startswith(_UNTITLED) else title)


def _add(conversation: Conversation, stored: Stored, own_words: Callable[[str], str]) -> None:
    """Add a message under its id, the only thing that OpenCode's three formats share."""
    record, message, created, parts = stored
    if message.role not in (USER, ASSISTANT):
        conversation.reading.strange += 1
    elif message.summary is not True:
        time = moment(message.time and message.time.created) or moment(created)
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
