"""Cursor: the editor's database, the CLI's stores, and the transcripts that repeat both."""

import glob
import hashlib
import re
import sqlite3
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from itertools import chain, zip_longest
from pathlib import Path

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.common.projects import portable
from node.importing.parsing.conversation import (
    ASSISTANT,
    USER,
    Block,
    Content,
    Context,
    Conversation,
)
from node.importing.parsing.databases import opened
from node.importing.parsing.decoding import (
    as_text,
    companion,
    cut,
    decode_or_none,
    decode_raw,
    inside,
    moment,
    text_of,
)
from node.importing.parsing.following import GrowingFile
from node.importing.parsing.places import Home, Place, database_stamp
from node.importing.parsing.reading import Reading, Seen
from node.importing.parsing.results import result_of, text_in
from node.importing.parsing.resuming import Replay
from node.importing.parsing.steps import REFUSED
from node.importing.sources import cursor_editor

_TRANSCRIPTS = tuple(
    f"*/agent-transcripts/{pattern}"
    for pattern in ("*.jsonl", "*.txt", "*/*.jsonl", "*/*.txt", "*/subagents/*.jsonl")
)
_BLOBS = "SELECT rowid, CAST(data AS BLOB) FROM blobs WHERE rowid"
_INJECTED = ("timestamp", "system_reminder", "attached_files", "additional_data", "rules")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIMESTAMP = re.compile(
    r"<timestamp>\w+, (\w{3})\w* (\d+), (\d{4}),? (?:at )?(\d+):(\d\d)\s?([AP]M)? "
    r"\(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)"
)
_ENDING = re.compile(r"Exit code: (-?\d+)\s+(?:Command output:\s+```\n(.*)\n```)?", re.DOTALL)
_SPEAKER = re.compile(rb"(?:(?<![^\r\n])|\A\xef\xbb\xbf)(user|assistant):(?![^\r\n])")
_TOOL_TEXT = re.compile(r"^\[(?:Tool call|Tool result|Thinking)\].*(?:\n[ \t]+.*)*", re.MULTILINE)


class Message(Struct):
    role: str | None = None
    type: str | None = None
    content: Content = None
    createdAt: str | float | None = None
    message: "Message | None" = None


class Meta(Struct):
    createdAt: float | str | None = None
    createdAtMs: float | None = None
    workspacePath: str | None = None


def places(home: Home) -> list[Place]:
    return [
        *cursor_editor.places(home),
        *(Place(root / "chats", ("*/*/store.db",), database_stamp) for root in _roots(home)),
        *(Place(root / "projects", _TRANSCRIPTS) for root in _roots(home)),
    ]


def read(reading: Reading) -> Iterator[Draft]:
    if reading.path.suffix == ".vscdb":
        yield from cursor_editor.read(reading)
    elif reading.path.suffix == ".db":
        with reading.conversations() as seen:
            yield from _store(reading, seen.setdefault("", Seen()))
    elif not cursor_editor.holds(reading.home, reading.path.stem) and not _in_a_store(reading):
        yield from _transcript(reading)


def _roots(home: Home) -> list[Path]:
    return sorted({home.path / ".cursor", home.folder("CURSOR_CONFIG_DIR", ".cursor")})


def _in_a_store(reading: Reading) -> bool:
    pattern = f"chats/*/{glob.escape(reading.path.stem)}/store.db"
    for path in chain.from_iterable(root.glob(pattern) for root in _roots(reading.home)):
        try:
            if _store(reading.beside(path), Seen(), first_only=True):
                return True
        except (OSError, sqlite3.Error):
            continue
    return False


def _store(reading: Reading, seen: Seen, first_only: bool = False) -> list[Draft]:
    with opened(reading.path) as db:
        (value,) = db.execute("SELECT value FROM meta WHERE key = '0'").fetchone() or ("",)
        text = value.decode(errors="replace") if isinstance(value, bytes) else text_of(value)
        data = bytes.fromhex(text) if re.fullmatch("(?:[0-9a-fA-F]{2})+", text) else text
        meta = decode_or_none(data, Meta) or Meta()
        beside = companion(reading.path.with_name("meta.json"), Meta) or Meta()
        session = reading.path.parent.name
        time = moment(meta.createdAt) or moment(beside.createdAtMs)
        hashes = {
            hashlib.md5(f.encode(), usedforsecurity=False).hexdigest(): f
            for f in reading.known_folders
        }
        folder = meta.workspacePath or hashes.get(reading.path.parents[1].name, "")
        if saved := seen.checkpoint:
            found = db.execute(f"{_BLOBS} = ?", saved.place[:1]).fetchone()
            if not found or zlib.crc32(found[1] or b"") != saved.place[1]:
                seen.checkpoint = None
        start = seen.checkpoint.place[0] if seen.checkpoint else 0
        replay = Replay(reading, seen, Context(session, time=time), f"cursor:{session}")
        replay.context.folder = folder or replay.context.folder
        for row, blob in db.execute(f"{_BLOBS} >= ? ORDER BY rowid", (start,)):
            # The other blobs are the nodes of a tree that refers to these.
            if blob and blob.startswith(b"{") and (message := reading.decode(blob, Message)):
                replay.begin((row, zlib.crc32(blob)))
                _add(replay.conversation, message)
                if first_only and replay.conversation.drafts:
                    break
    return replay.finish()


def _transcript(reading: Reading) -> list[Draft]:
    path, file = reading.path, GrowingFile(reading)
    project = next(p for p in path.parents if p.name == "agent-transcripts").parent
    context = Context(path.stem)
    if path.parent.name == "subagents":
        context.is_subagent, context.parent = True, path.parents[1].name
    replay = Replay(reading, file.seen, context)
    replay.context.folder = _folder(reading, project.name) or replay.context.folder
    (_feed_text if path.suffix == ".txt" else _feed_lines)(file, replay)
    drafts = replay.finish()
    file.save()
    return drafts


def _feed_lines(file: GrowingFile, replay: Replay[Context]) -> None:
    conversation, marker = replay.conversation, None
    for place, message in file.records(Message):
        if message.role == USER:
            conversation.pending.clear()  # Transcripts record no results, so none is awaited.
        marker = place if message.type == "turn_ended" else None
        replay.begin(None if marker else place)
        if message.role != USER or not replay.context.is_subagent:
            _add(conversation, message)
    if marker:  # Cursor writes the next turn over this line, so it must not count as read.
        conversation.reading.offset = marker[0]


def _feed_text(file: GrowingFile, replay: Replay[Context]) -> None:
    data, (start, _) = file.rest(), file.start
    speakers = list(_SPEAKER.finditer(data))
    replay.conversation.reading.strange += not speakers
    for speaker, following in zip_longest(speakers, speakers[1:]):
        # The last speaker's words may be half written, and so may seem to end the step before.
        replay.begin((start + speaker.start(), 1) if following else None)
        text = as_text(data[speaker.end() : following.start() if following else None])
        _add(replay.conversation, Message(speaker[1].decode(), content=[*_TOOL_TEXT.split(text)]))


def _add(conversation: Conversation, message: Message) -> None:
    content = (message.message or message).content
    blocks = content if isinstance(content, list) else [content or ""]
    time, context = moment(message.createdAt), conversation.context
    if message.type == "turn_ended":
        conversation.end_turn()
    elif message.role == "tool":
        for block in blocks:
            if isinstance(block, Block):
                _result(conversation, block)
    elif message.role not in (USER, ASSISTANT) or content is None:
        conversation.reading.strange += message.role != "system"
    elif message.role == ASSISTANT:
        for block in blocks:  # the editor keeps each as a message
            conversation.message(ASSISTANT, [block], None, time, cursor_editor.spoken)
    else:
        text = "\n".join(text_of(b.text) if isinstance(b, Block) else b for b in blocks)
        if folder := re.search(r"^Workspace Path: (.+)$", inside(text, "user_info"), re.MULTILINE):
            context.folder = context.folder or folder[1].strip()
        conversation.said(USER, _typed(text), None, time or _tagged_time(text))


def _result(conversation: Conversation, block: Block) -> None:
    if call := conversation.pending.get(text_of(block.toolCallId)):
        text = text_in(decode_raw(block.result))
        if text.startswith("Rejected"):
            conversation.undone(call, REFUSED)
        elif ending := _ENDING.match(text):
            conversation.ended(call, result_of(ending[2], ending[1]))


def _typed(text: str) -> str:
    if "<user_query>" in text:
        return inside(text, "user_query")
    return "" if "<user_info>" in text else cut(text, *_INJECTED)


def _tagged_time(text: str) -> int | None:
    if not (match := _TIMESTAMP.search(text)):
        return None
    month, day, year, hour, minute, half, sign, zone_hours, zone_minutes = match.groups()
    try:
        offset = timedelta(hours=int(zone_hours or 0), minutes=int(zone_minutes or 0))
        hours = int(hour) % 12 + 12 * (half == "PM") if half else int(hour)
        zone = timezone(-offset if sign == "-" else offset)
        when = datetime(
            int(year), _MONTHS.index(month) + 1, int(day), hours, int(minute), 0, 0, zone
        )
    except (ValueError, OverflowError):
        return None
    return moment(when.isoformat())


def _folder(reading: Reading, slug: str) -> str:
    """Search the disk for a slug's folder, since a slug writes separators and dashes alike."""
    wanted = _slug(slug)
    for folder in reading.known_folders:
        if _slug(folder) == wanted:
            return folder
    found = [Path(reading.home.path.anchor)]
    while found:
        candidate = found.pop()
        if _slug(str(candidate)) == wanted:
            return str(candidate)
        try:
            below = [(child, _slug(str(child))) for child in candidate.iterdir()]
        except OSError:
            continue
        depth = len(_slug(str(candidate)))
        found += [c for c, s in below if len(s) > depth and f"{wanted}-".startswith(f"{s}-")]
    return ""


def _slug(path: str) -> str:
    return re.sub(r"[\W_]+", "-", portable(path).lower()).strip("-")
