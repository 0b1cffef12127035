"""OpenCode: the tree of JSON files, and both generations of its database."""

import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input, actions
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.databases import opened, tables
from node.importing.parsing.decoding import moment, read_bytes, text_of
from node.importing.parsing.places import Home, Place, Stamp, database_stamp, joint_stamp
from node.importing.parsing.reading import Reading, Seen, advance


class Time(Struct):
    created: float | None = None


class State(Struct):
    input: Input = None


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


class Session(Struct):
    id: str
    directory: str = ""


def places(home: Home) -> list[Place]:
    root = home.folder("XDG_DATA_HOME", ".local/share") / "opencode"
    found = [
        Place(root, ("opencode.db", "opencode-*.db"), database_stamp, polled=True),
        Place(root / "storage/session", ("*/*.json",), _tree_stamp),
    ]
    if name := home.environ.get("OPENCODE_DB"):
        named = root / name
        found.append(Place(named.parent, (named.name,), database_stamp, polled=True))
    return found


def read(reading: Reading) -> Iterator[Draft]:
    return _read_tree(reading) if reading.path.suffix == ".json" else _read_database(reading)


def _tree_stamp(path: str) -> Stamp:
    """Stamp a session with its latest messages, which can grow while its own file is unchanged."""
    storage = Path(path).parents[2]
    messages = _files(storage / "message" / Path(path).stem)[-2:]
    parts = [part for message in messages for part in _files(storage / "part" / message.stem)]
    return joint_stamp(path, *map(str, messages + parts))


def _files(folder: Path) -> list[Path]:
    names = os.listdir(folder) if folder.is_dir() else ()
    return [folder / name for name in sorted(names) if name.endswith(".json")]


def _read_tree(reading: Reading) -> Iterator[Draft]:
    storage = reading.path.parents[2]
    if not (session := reading.decode(read_bytes(reading.path), Session)):
        return
    conversation = Conversation(reading, Context(session.id, session.directory))
    for file in _files(storage / "message" / reading.path.stem):
        if message := reading.decode(read_bytes(file), Message):
            files = _files(storage / "part" / file.stem)
            parts = (reading.decode(read_bytes(part), Part) for part in files)
            _add(conversation, file.stem, message, None, [part for part in parts if part])
    yield from reading.unseen(conversation.drafts)


def _read_database(reading: Reading) -> Iterator[Draft]:
    with opened(reading.path) as db, reading.conversations() as seen:
        present = tables(db)
        folders: dict[str, str] = {}
        for table in sorted(present & {"session", "session_v2"}):
            folders.update(_folders(db, table))
        current = _versions(db, "session_message") if "session_message" in present else {}
        older = _versions(db, "part") if {"message", "part"} <= present else {}
        reading.strange += not present & {"session_message", "part"}
        for generation, versions, load in (("2", current, _load_v2), ("1", older, _load_v1)):
            for session, version in versions.items():
                mark = seen.setdefault(f"{generation}/{session}", Seen())
                if mark.version != version:
                    context = Context(session, folders.get(session, ""))
                    conversation = Conversation(reading, context)
                    load(db, conversation, session)
                    mark.version = version
                    yield from advance(mark, conversation.drafts)


def _folders(db: sqlite3.Connection, table: str) -> dict[str, str]:
    columns = {row[1] for row in db.execute(f"PRAGMA table_info({table})")}
    rows = db.execute(f"SELECT id, directory FROM {table}") if "directory" in columns else ()
    return {session: text_of(folder) for session, folder in rows}


def _versions(db: sqlite3.Connection, table: str) -> dict[str, str]:
    rows = db.execute(f"SELECT session_id, count(*), total(time_updated) FROM {table} GROUP BY 1")
    return {session: f"{count} {times}" for session, count, times in rows if text_of(session)}


def _load_v1(db: sqlite3.Connection, conversation: Conversation, session: str) -> None:
    reading, parts = conversation.reading, defaultdict[str, list[Part]](list)
    query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id"
    for owner, data in db.execute(query, (session,)):
        if part := reading.decode(data, Part):
            parts[owner].append(part)
    query = "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY 2, 1"
    for record, created, data in db.execute(query, (session,)):
        if message := reading.decode(data, Message):
            _add(conversation, str(record), message, created, parts[record])


def _load_v2(db: sqlite3.Connection, conversation: Conversation, session: str) -> None:
    query = (
        "SELECT id, type, time_created, data FROM session_message"
        " WHERE session_id = ? AND type IN ('user', 'assistant') ORDER BY seq"
    )
    for record, role, created, data in db.execute(query, (session,)):
        if message := conversation.reading.decode(data, Message):
            message.role = role
            parts = message.content or [Part("text", message.text)]
            _add(conversation, str(record), message, created, parts)


def _add(
    conversation: Conversation, record: str, message: Message, created: object, parts: list[Part]
) -> None:
    """Add a message under its id, the only thing that OpenCode's three formats share."""
    if message.role not in (USER, ASSISTANT):
        conversation.reading.strange += 1
    elif message.summary is not True:
        time = moment(message.time and message.time.created) or moment(created)
        texts = [text_of(part.text) for part in parts if part.type == "text" and not part.synthetic]
        conversation.said(message.role, "\n\n".join(filter(None, texts)), record, time)
        for part in parts:
            if part.type == "tool" and isinstance(part.state, State):
                conversation.did(actions(part.tool or part.name, part.state.input), record, time)
