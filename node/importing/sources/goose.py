"""Goose: the database that its CLI and its desktop app share."""

import re
import sqlite3
from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple, cast

from msgspec import Struct

from lanes.intake.drafts import Draft
from lanes.intake.facts import NAME
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation, text_digest
from node.importing.parsing.databases import GrowingDatabase, opened, tables
from node.importing.parsing.decoding import cut, decode_or_none, moment, text_of
from node.importing.parsing.places import Home, Place, database_stamp
from node.importing.parsing.reading import Reading, Seen
from node.importing.parsing.results import field, result_of, text_in
from node.importing.parsing.resuming import EarlierChange, Replay, resumed
from node.importing.parsing.steps import NOT_RUN, REFUSED, Call

_ROW = "session_id, role, 0"  # Goose adds rows and removes them, but changes no row's words.
_VERSIONS = """SELECT session_id, count(*) || ' ' || max(rowid) FROM messages
    WHERE typeof(session_id) = 'text' GROUP BY 1"""
_UNTITLED = ("CLI Session", "New Chat", "New session", "ACP Session")
_BARE_COMMAND = re.compile(r"/[\w:-]+")
_STATUS = re.compile(r"Command exited with code (-?\d+)$")
_SUBAGENT = re.compile(r'"subagent_session_id":\s*"([^"]+)"')


class Use(Struct):
    name: str | None = None
    arguments: Input = None


class Request(Struct):
    value: Use | None = None  # absent if the model's call could not be parsed


class Block(Struct):
    type: str = ""
    text: object = None
    id: object = None
    toolCall: Request | None = None
    toolResult: object = None


class Message(NamedTuple):
    row: int
    id: str
    role: object
    time: int | None
    blocks: list[Block]


Row = dict[str, object]  # releases keep adding columns, so rows are read by name


def places(home: Home) -> list[Place]:
    roots = [
        home.folder("XDG_DATA_HOME", ".local/share") / "goose",
        home.folder("APPDATA", "AppData/Roaming") / "Block/goose/data",
    ]
    if moved := home.environ.get("GOOSE_PATH_ROOT"):
        roots.append(home.expand(moved) / "data")
    return [Place(r / "sessions", ("sessions.db",), database_stamp, polled=True) for r in roots]


def read(reading: Reading) -> Iterator[Draft]:
    with opened(reading.path) as db:
        if not {"sessions", "messages"} <= tables(db):
            reading.strange += 1
            return
        database = GrowingDatabase(reading, db)
        changes = database.changes("messages", _ROW, lambda: dict(db.execute(_VERSIONS)))
        # The oldest comes first, so that the messages which a fork repeats stay in their origin.
        query = "SELECT * FROM sessions ORDER BY created_at, rowid"
        sessions = {text_of(row.get("id")): row for row in _rows(db, query)}
        parents = cache(lambda: _parents(db))
        for name, session in sessions.items():
            seen = database.sessions("messages").setdefault(name, Seen())
            label = f"{_thread(session)} {text_digest(text_of(session.get('name')))}"
            is_hidden = session.get("session_type") == "hidden"
            if is_hidden or (name not in changes and seen.label == label):
                continue
            database.repeat_if_asked(seen, _thread(session))
            messages = resumed(seen, partial(_messages, db, reading, name, seen))
            context = Context(_thread(session))
            if session.get("session_type") == "sub_agent" and not seen.checkpoint:
                parent = text_of(session.get("parent_session_id")) or parents().get(name, "")
                context.is_subagent = True
                context.parent = _thread(sessions[parent]) if parent in sessions else ""
            replay = Replay(reading, seen, context)
            replay.context.folder, seen.label = text_of(session.get("working_dir")), label
            _add(replay, messages)
            title = text_of(session.get("name") or session.get("description"))
            form = NAME if session.get("user_set_name") else ""
            yield from replay.finish("" if title in _UNTITLED else title, form)
        database.save()


def _rows(db: sqlite3.Connection, query: str, *values: object) -> Iterator[Row]:
    rows = db.execute(query, values)
    columns = [column[0] for column in rows.description]
    return (dict(zip(columns, row, strict=True)) for row in rows)


def _thread(session: Row) -> str:
    """Goose's id is a date and a count, which every machine repeats. So the time of day follows."""
    clock = text_of(session.get("created_at"))[11:19].replace(":", "")
    return f"{text_of(session.get('id'))}-{clock}"


def _parents(db: sqlite3.Connection) -> dict[str, str]:
    """Find who started each subagent. In older releases only the delegation's result tells."""
    query = (
        "SELECT session_id, content_json FROM messages"
        " WHERE instr(content_json, 'subagent_session_id') ORDER BY session_id DESC"
    )
    rows = db.execute(query)
    return {child: parent for parent, data in rows for child in _SUBAGENT.findall(text_of(data))}


def _messages(db: sqlite3.Connection, reading: Reading, session: str, seen: Seen) -> list[Message]:
    """Return a session's messages from its checkpoint on."""
    # Compaction writes every row again, in this order.
    query = """SELECT rowid AS number, * FROM messages WHERE session_id = ? AND rowid >= ?
        ORDER BY created_timestamp, rowid"""
    messages, saved = [], seen.checkpoint
    for row in _rows(db, query, session, saved.place[0] if saved else 0):
        is_shown = field(decode_or_none(row.get("metadata_json"), object), "userVisible")
        if is_shown is not False and (
            blocks := reading.decode(row.get("content_json"), list[Block])
        ):
            name, time = text_of(row.get("message_id")), moment(row.get("created_timestamp"))
            messages.append(Message(cast(int, row["number"]), name, row.get("role"), time, blocks))
    if saved and (not messages or _place(messages[0]) != saved.place):
        raise EarlierChange
    blocks = [block for message in messages for block in message.blocks]
    if saved and {text_of(b.id) for b in blocks if b.toolResult} - {
        text_of(b.id) for b in blocks if b.toolCall
    }:
        raise EarlierChange  # A call before the checkpoint has got its result.
    return messages


def _place(message: Message) -> tuple[int, str, int]:
    return message.row, message.id, message.time or 0


def _resumable(messages: list[Message]) -> list[bool]:
    """Say of each message whether the rows before it are older, the rows after it newer, and no
    call and its result lie on either side of it."""
    last = {text_of(b.id): n for n, m in enumerate(messages) for b in m.blocks if b.id}
    ranks = {row: rank for rank, row in enumerate(sorted(message.row for message in messages))}
    resumable, reach = [], -1
    for number, message in enumerate(messages):
        resumable.append(reach < number == ranks[message.row])
        tied = (last[text_of(block.id)] for block in message.blocks if block.id)
        reach = max(reach, ranks[message.row], *tied)
    return resumable


def _add(replay: Replay[Context], messages: list[Message]) -> None:
    conversation = replay.conversation
    # A result can bear an earlier time than its call.
    results = {text_of(b.id): b.toolResult for m in messages for b in m.blocks if b.toolResult}
    for message, can_resume in zip(messages, _resumable(messages), strict=True):
        _, name, role, time, blocks = message
        # Only a prompt shows that the calls before it have ended, or were abandoned.
        is_prompt = role == USER and not any(block.toolResult for block in blocks)
        replay.begin(_place(message) if can_resume and is_prompt else None)
        text = "\n\n".join(text_of(block.text) for block in blocks if block.type == "text")
        uses = [
            (text_of(b.id), b.toolCall.value) for b in blocks if b.toolCall and b.toolCall.value
        ]
        # A reply's id is the model provider's, and some providers repeat theirs.
        record = f"{name}/{time}/{text_digest(text + (uses[0][0] if uses else ''))}"
        if role == ASSISTANT:
            conversation.said(ASSISTANT, text, record, time)
            calls = [conversation.call(use.name, use.arguments) for _, use in uses]
            conversation.did(calls, record, time)
            for call, (key, _) in zip(calls, uses, strict=True):
                if key in results:
                    _result(conversation, call, results[key])
        elif role != USER:
            conversation.reading.strange += 1
        elif not conversation.context.is_subagent and not _BARE_COMMAND.fullmatch(text.strip()):
            conversation.said(USER, cut(text, "info-msg", "turn-context"), record, time)


def _result(conversation: Conversation, call: Call, result: object) -> None:
    value, error = field(result, "value"), text_of(field(result, "error"))
    content = value if isinstance(value, list) else field(value, "content")
    # Older releases give the output twice, for the model and then for the screen.
    text = text_in(content[:1] if isinstance(content, list) else content) or error
    if text.startswith("The user has declined to run this tool"):
        conversation.undone(call, REFUSED)
    elif text.startswith("Let the user know the tool call was skipped"):  # in chat mode
        conversation.undone(call, NOT_RUN)
    else:
        status = field(value, "structuredContent", "exit_code")
        failed = error or field(value, "isError")
        conversation.ended(call, result_of(_STATUS.sub("", text), status, failed))
