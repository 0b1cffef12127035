"""Chats in the Cursor editor's `state.vscdb`. Only named keys are read: it holds credentials."""

import sqlite3
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.databases import opened, tables
from node.importing.parsing.decoding import cut, decode_or_none, moment, text_of
from node.importing.parsing.editors import workspace_folder
from node.importing.parsing.places import Home, Place, database_stamp
from node.importing.parsing.reading import Reading, Seen, advance
from node.importing.parsing.results import field, result_of
from node.importing.parsing.steps import NOT_RUN, REFUSED

_DATABASE = "state.vscdb"
_OLDEST_CHATS = "workbench.panel.aichat.view.aichat.chatdata"
_ROLES: dict[object, str] = {1: USER, 2: ASSISTANT, "user": USER, "ai": ASSISTANT}
_LATEST = 3  # this many recent chats are always reread, as an update in place leaves no trace
# SQLite answers this query from the index alone, which matters because values can be gigabytes.
_VERSIONS = """
    SELECT chat, count(*), max(row) FROM (
        SELECT substr(key, 14) AS chat, rowid AS row FROM cursorDiskKV
        WHERE key >= 'composerData:' AND key < 'composerData;'
        UNION ALL
        SELECT substr(key, 10, instr(substr(key, 10), ':') - 1), rowid FROM cursorDiskKV
        WHERE key >= 'bubbleId:' AND key < 'bubbleId;'
    ) GROUP BY chat ORDER BY 3 DESC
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
    with opened(reading.path) as db, reading.conversations() as seen:
        present = tables(db)
        reading.strange += not present & {"ItemTable", "cursorDiskKV"}
        if "ItemTable" in present and (value := _value(db, "ItemTable", _OLDEST_CHATS)):
            folder = workspace_folder(reading.path.parent)
            for tab in (reading.decode(value, Tabs) or Tabs()).tabs:
                context = Context(tab.tabId, folder, time=moment(tab.lastSendTime))
                drafts = _drafts(reading, context, tab.bubbles, tab.chatTitle)
                yield from advance(seen.setdefault(tab.tabId, Seen()), drafts)
        if "cursorDiskKV" in present:
            yield from _composers(reading, db, seen)


def _composers(reading: Reading, db: sqlite3.Connection, seen: dict[str, Seen]) -> Iterator[Draft]:
    workspaces = _Workspaces(db, reading.path.parents[1] / "workspaceStorage")
    for rank, (chat, rows, newest) in enumerate(db.execute(_VERSIONS).fetchall()):
        mark, version = seen.setdefault(chat, Seen()), f"{rows} {newest}"
        if mark.version == version and rank >= _LATEST:
            continue
        value = _value(db, "cursorDiskKV", f"composerData:{chat}")
        composer = (reading.decode(value, Composer) if value else None) or Composer()
        bubbles = _bubbles(reading, db, chat, composer)
        if bubbles and not mark.folder and mark.version != version:
            mark.folder = workspaces.folder(composer) or workspaces.listed.get(chat, "")
        mark.version = version
        context = Context(chat, mark.folder, time=moment(composer.createdAt))
        yield from advance(mark, _drafts(reading, context, bubbles, composer.name))


def _bubbles(reading: Reading, db: sqlite3.Connection, chat: str, of: Composer) -> list[Bubble]:
    """Return a chat's messages in the order that it lists them, then the unlisted ones by time."""
    rows: dict[str | None, Bubble] = {}
    for key, value in db.execute(f"SELECT key, value {_BUBBLES} ORDER BY rowid", (chat,)):
        if value and (bubble := reading.decode(value, Bubble)):
            rows[key.rpartition(":")[2]] = bubble
    listed = [
        rows.pop(b.bubbleId, b) for b in of.fullConversationHeadersOnly or of.conversation or ()
    ]
    bubbles = listed + sorted(rows.values(), key=lambda bubble: _time(bubble) or 0)
    # A reply is identified by its text, so an unfinished one would become a second shard.
    is_writing = of.generatingBubbleIds or of.status == "generating"
    if is_writing and bubbles and _ROLES.get(bubbles[-1].type) == ASSISTANT:
        bubbles.pop()
    return bubbles


def _drafts(
    reading: Reading, context: Context, bubbles: list[Bubble], title: object
) -> list[Draft]:
    conversation = Conversation(reading, context)
    for bubble in bubbles:
        role, time = _ROLES.get(bubble.type), _time(bubble)
        reading.strange += not role
        if role:
            # The bubble's id is not used, because the transcript that outlives the chat has no ids.
            text = bubble.text or bubble.rawText or ""
            conversation.said(role, spoken(text) if role == ASSISTANT else text, None, time)
        if tool := bubble.toolFormerData:
            _used(conversation, tool, time)
    return conversation.with_title(title)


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
