"""Chats in the Cursor editor's `state.vscdb`. Only named keys are read: it holds credentials."""

import sqlite3
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.databases import GrowingDatabase, opened, tables
from node.importing.parsing.decoding import cut, decode_or_none, moment, text_of
from node.importing.parsing.editors import workspace_folder
from node.importing.parsing.places import Home, Place, database_stamp
from node.importing.parsing.reading import Position, Reading, Seen
from node.importing.parsing.results import field, result_of
from node.importing.parsing.resuming import EarlierChange, Replay, resumed
from node.importing.parsing.steps import NOT_RUN, REFUSED

_DATABASE = "state.vscdb"
_OLDEST_CHATS = "workbench.panel.aichat.view.aichat.chatdata"
_ROLES: dict[object, str] = {1: USER, 2: ASSISTANT, "user": USER, "ai": ASSISTANT}
_UNSETTLED = 8  # This many of a chat's last messages may still be updated in place.
# These are a row's chat and its message. It has no version, since a row that is replaced moves.
_ROW = """
    CASE WHEN key GLOB 'composerData:*' THEN substr(key, 14)
        WHEN key GLOB 'bubbleId:*' THEN substr(key, 10, instr(substr(key, 10), ':') - 1) END,
    key, 0
"""
# SQLite answers this query from the index alone, which matters because values can be gigabytes.
_VERSIONS = """
    SELECT chat, count(*) || ' ' || max(row) FROM (
        SELECT substr(key, 14) AS chat, rowid AS row FROM cursorDiskKV
        WHERE key >= 'composerData:' AND key < 'composerData;'
        UNION ALL
        SELECT substr(key, 10, instr(substr(key, 10), ':') - 1), rowid FROM cursorDiskKV
        WHERE key >= 'bubbleId:' AND key < 'bubbleId;'
    ) GROUP BY chat ORDER BY max(row) DESC
"""
_BUBBLES = (
    "FROM cursorDiskKV WHERE key >= 'bubbleId:' || ?1 || ':' AND key < 'bubbleId:' || ?1 || ';'"
)


class Tool(Struct):
    name: str | None = None
    params: Input = None
    rawArgs: Input = None
    status: Any = None
    userDecision: Any = None
    result: Any = None


class Timing(Struct):
    clientRpcSendTime: Any = None
    clientEndTime: Any = None


class Bubble(Struct):
    bubbleId: str | None = None
    type: int | str | None = None
    text: str | None = None
    rawText: str | None = None
    createdAt: Any = None
    timingInfo: Timing | None = None
    toolFormerData: Tool | None = None


class Uri(Struct):
    fsPath: str | None = None
    path: str | None = None


class Identifier(Struct):
    id: str | None = None
    uri: Uri | str | None = None


class Composer(Struct):
    composerId: str | None = None
    createdAt: Any = None
    workspaceIdentifier: Identifier | None = None
    fullConversationHeadersOnly: list[Bubble] | None = None
    conversation: list[Bubble] | None = None
    name: Any = None
    status: Any = None
    generatingBubbleIds: Any = None


class Composers(Struct):
    allComposers: list[Composer] = []


class Tab(Struct):
    tabId: str = ""
    chatTitle: Any = None
    lastSendTime: Any = None
    bubbles: list[Bubble] = []


class Tabs(Struct):
    tabs: list[Tab] = []


def places(home: Home) -> list[Place]:
    return [
        place
        for user in home.editor_folders("Cursor")
        for place in (
            Place(user / "globalStorage", (_DATABASE,), database_stamp, polled=True),
            Place(user / "workspaceStorage", (f"*/{_DATABASE}",), database_stamp),
        )
    ]


def holds(home: Home, chat: str) -> bool:
    """Whether the editor has this chat's messages, and with them their true times."""
    for user in home.editor_folders("Cursor"):
        try:
            with opened(user / "globalStorage" / _DATABASE) as db:
                if db.execute(f"SELECT 1 {_BUBBLES}", (chat,)).fetchone():
                    return True
        except (OSError, sqlite3.Error):
            continue
    return False


def spoken(reply: str) -> str:
    return cut(reply, "think").replace("[REDACTED]", "").strip()


def read(reading: Reading) -> Iterator[Draft]:
    with opened(reading.path) as db:
        present, database = tables(db), GrowingDatabase(reading, db)
        reading.strange += not present & {"ItemTable", "cursorDiskKV"}
        if "ItemTable" in present and (value := _value(db, "ItemTable", _OLDEST_CHATS)):
            folder = workspace_folder(reading.path.parent)
            for tab in (reading.decode(value, Tabs) or Tabs()).tabs:
                seen = database.sessions("ItemTable").setdefault(tab.tabId, Seen())
                context = Context(tab.tabId, folder, time=moment(tab.lastSendTime))
                bubbles = [(None, bubble) for bubble in tab.bubbles]
                yield from _drafts(Replay(reading, seen, context), bubbles, tab.chatTitle)
        if "cursorDiskKV" in present:
            yield from _composers(reading, db, database)
        database.save()


def _composers(
    reading: Reading, db: sqlite3.Connection, database: GrowingDatabase
) -> Iterator[Draft]:
    workspaces = _Workspaces(db, reading.path.parents[1] / "workspaceStorage")
    changes = database.changes("cursorDiskKV", _ROW, lambda: dict(db.execute(_VERSIONS)))
    for chat, changed in changes.items():
        seen = database.sessions("cursorDiskKV")[chat]
        database.repeat_if_asked(seen, chat)
        value = _value(db, "cursorDiskKV", f"composerData:{chat}")
        composer = (reading.decode(value, Composer) if value else None) or Composer()
        load = partial(_bubbles, reading, db, chat, composer, seen, changed)
        bubbles = resumed(seen, load)
        if bubbles and not seen.folder and (changed or not seen.messages):
            seen.folder = workspaces.folder(composer) or workspaces.listed.get(chat, "")
            if seen.folder and seen.checkpoint:  # The earlier messages gain their project too.
                seen.checkpoint = None
                bubbles = load()
        replay = Replay(reading, seen, Context(chat, time=moment(composer.createdAt)))
        replay.context.folder = seen.folder
        yield from _drafts(replay, bubbles, composer.name)


def _bubbles(
    reading: Reading,
    db: sqlite3.Connection,
    chat: str,
    of: Composer,
    seen: Seen,
    changed: set[object],
) -> list[tuple[Position | None, Bubble]]:
    """Return a chat's messages from its checkpoint on: as it lists them, then the rest by time.

    A place is an index in that list, with a checksum of the ids up to it.
    """
    headers = of.fullConversationHeadersOnly or of.conversation or []
    keys = [f"bubbleId:{chat}:{header.bubbleId}" for header in headers]
    first = int(seen.checkpoint.place[0]) if seen.checkpoint else 0
    earlier, checksum = set(keys[:first]), zlib.crc32("".join(keys[: first + 1]).encode())
    if seen.checkpoint and (seen.checkpoint.place[1] != checksum or earlier & changed):
        raise EarlierChange
    rows: dict[str | None, Bubble] = {}
    for row, key in sorted(db.execute(f"SELECT rowid, key {_BUBBLES}", (chat,))):
        if key not in earlier:
            found = db.execute("SELECT value FROM cursorDiskKV WHERE rowid = ?", (row,)).fetchone()
            if found and found[0] and (bubble := reading.decode(found[0], Bubble)):
                rows[key.rpartition(":")[2]] = bubble
    bubbles: list[tuple[Position | None, Bubble]] = []
    for index, header in enumerate(headers[first:], first):
        checksum = zlib.crc32(keys[index].encode(), checksum) if index > first else checksum
        is_settled = of.fullConversationHeadersOnly and index < len(headers) - _UNSETTLED
        bubbles.append(
            ((index, checksum) if is_settled else None, rows.pop(header.bubbleId, header))
        )
    bubbles += [(None, each) for each in sorted(rows.values(), key=lambda b: _time(b) or 0)]
    # A reply is identified by its text, so an unfinished one would become a second shard.
    is_writing = of.generatingBubbleIds or of.status == "generating"
    if is_writing and bubbles and _ROLES.get(bubbles[-1][1].type) == ASSISTANT:
        bubbles.pop()
    return bubbles


def _drafts(
    replay: Replay[Context], bubbles: Sequence[tuple[Position | None, Bubble]], title: object
) -> list[Draft]:
    conversation = replay.conversation
    for place, bubble in bubbles:
        replay.begin(place)
        role, time = _ROLES.get(bubble.type), _time(bubble)
        conversation.reading.strange += not role
        if role:
            # The bubble's id is not used, because the transcript that outlives the chat has no ids.
            text = bubble.text or bubble.rawText or ""
            conversation.said(role, spoken(text) if role == ASSISTANT else text, None, time)
        if tool := bubble.toolFormerData:
            _used(conversation, tool, time)
    return replay.finish(title)


def _used(conversation: Conversation, tool: Tool, time: int | None) -> None:
    call = conversation.call(tool.name, tool.params)
    call = call if call.actions else conversation.call(tool.name, tool.rawArgs)
    conversation.did([call], None, time)
    result = decode_or_none(tool.result, object) if call.commands else None
    if tool.userDecision == "rejected" or field(result, "rejected"):
        conversation.undone(call, REFUSED)
    elif tool.status == "cancelled" and not result:
        conversation.undone(call, NOT_RUN)
    elif tool.status == "error" or (tool.status == "completed" and result):
        status, failed = field(result, "exitCodeV2"), tool.status == "error"
        status = field(result, "exitCode") if status is None else status
        conversation.ended(call, result_of(field(result, "output"), status, failed))


def _time(bubble: Bubble) -> int | None:
    timing = bubble.timingInfo or Timing()
    stated = (bubble.createdAt, timing.clientRpcSendTime, timing.clientEndTime)
    return next(filter(None, map(moment, stated)), None)


def _value(db: sqlite3.Connection, table: str, key: str) -> object:
    row = db.execute(f"SELECT value FROM {table} WHERE key = ?", (key,)).fetchone()
    return row[0] if row else None


class _Workspaces:
    """Which folder a chat was held in. Each generation of Cursor notes that somewhere else."""

    def __init__(self, db: sqlite3.Connection, storage: Path) -> None:
        self._db, self._storage = db, storage

    def folder(self, composer: Composer) -> str:
        identifier = composer.workspaceIdentifier or Identifier()
        if isinstance(identifier.uri, Uri):
            return identifier.uri.fsPath or identifier.uri.path or ""
        return workspace_folder(self._storage / identifier.id) if identifier.id else ""

    @cached_property
    def listed(self) -> dict[str | None, str]:
        folders: dict[str | None, str] = {}
        for path in self._storage.glob(f"*/{_DATABASE}"):
            try:
                with opened(path) as db:
                    chats = [each.composerId for each in _listed(db, "composer.composerData")]
            except (OSError, sqlite3.Error):  # named when the scan comes to that file itself
                continue
            folders.update(dict.fromkeys(chats, workspace_folder(path.parent)))
        composers = _listed(self._db, "composer.composerHeaders")
        if "composerHeaders" in tables(self._db):
            rows = self._db.execute("SELECT composerId, workspaceId FROM composerHeaders")
            composers += [Composer(chat, None, Identifier(text_of(at))) for chat, at in rows]
        return folders | {c.composerId: folder for c in composers if (folder := self.folder(c))}


def _listed(db: sqlite3.Connection, key: str) -> list[Composer]:
    value = _value(db, "ItemTable", key) if "ItemTable" in tables(db) else None
    return (decode_or_none(value, Composers) or Composers()).allComposers
