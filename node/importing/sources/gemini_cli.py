"""Gemini CLI: chats as documents or logs, the prompt log, saved checkpoints and memory notes."""

import hashlib
import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import companion, moment, read_bytes, read_text
from node.importing.parsing.following import GrowingFile, Line
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading, Seen
from node.importing.parsing.resuming import EarlierChange, Replay
from node.importing.parsing.tally import Tally
from node.importing.sources import gemini_calls, markdown
from node.importing.sources.gemini_checkpoints import traced
from node.importing.sources.gemini_records import ROLES, Chat, Message, Prompt, typed, words

_PATTERNS = (
    "*/chats/*.json",
    "*/chats/*.jsonl",
    "*/chats/*/*.json",
    "*/chats/*/*.jsonl",
    "*/checkpoint-*.json",  # before the log, which knows no replies and so miscounts positions
    "*/logs.json",
    "*/memory/*.md",
)


class Registry(Struct):
    projects: dict[str, str] = {}


class Session(Context):
    project_hash: str | None = None


def places(home: Home) -> list[Place]:
    root = home.folder("GEMINI_CLI_HOME", "")
    # Under its macOS sandbox, Gemini CLI keeps everything in the second folder.
    return [Place(root / each, _PATTERNS) for each in (".gemini/tmp", ".cache/.gemini/tmp")]


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.suffix == ".md":
        yield from markdown.read_notes(reading, _folder(reading, path.parent.parent))
    elif path.name == "logs.json":
        yield from _log(reading)
    elif path.name.startswith("checkpoint-"):
        yield from _checkpoint(reading)
    elif path.suffix == ".jsonl":
        file = GrowingFile(reading)
        header, messages = file.load(lambda: _load(reading, file))
        yield from _chat(reading, file.seen, header, messages)
        file.save()
    elif not path.with_suffix(".jsonl").exists():
        chat = reading.decode(read_bytes(path), Chat) or Chat()
        reading.strange += chat.messages is None
        with reading.conversations() as seen:
            unplaced = [(None, message) for message in chat.messages or ()]
            yield from _chat(reading, seen.setdefault("", Seen()), chat, unplaced)


def _chat(
    reading: Reading, seen: Seen, header: Chat, messages: Sequence[tuple[Line | None, Message]]
) -> list[Draft]:
    path = reading.path
    session = Session(header.sessionId or path.stem, time=moment(header.startTime))
    session.project_hash = header.projectHash
    if header.kind == "subagent":
        session.is_subagent = True
        session.parent = "" if path.parent.name == "chats" else path.parent.name
    replay = Replay(reading, seen, session)
    conversation, session = replay.conversation, replay.context
    project = path.parents[1 if path.parent.name == "chats" else 2]
    session.folder = _folder(reading, project, session.project_hash)
    for place, message in messages:
        # A title is kept only once something was said, so until then its line is read again.
        replay.begin(place if conversation.position else None)
        role, time = ROLES.get(message.type or ""), moment(message.timestamp)
        # The message's id is not used: the prompt log and checkpoints outlive a chat and have none.
        if role == ASSISTANT:
            conversation.said(role, words(message), None, time)
            gemini_calls.add(conversation, message.toolCalls or [], time)
        elif role and not session.is_subagent:
            conversation.said(role, words(message), None, time)
        elif not role and message.type not in ("info", "error", "warning"):
            reading.strange += 1
    return replay.finish(header.summary)


def _load(reading: Reading, file: GrowingFile) -> tuple[Chat, list[tuple[Line | None, Message]]]:
    """Return every message since the checkpoint once, rewound and compressed ones too.

    A message has a place if no line from its first one on concerns an earlier message.
    """
    header, messages, repeats = Chat(), dict[str | None, Message](), set[str | None]()
    firsts: dict[str | None, Line] = {}
    starts: list[Line] = []
    ids = Tally(file.progress.ids if file.seen.checkpoint else b"")
    for place, line in file.records(Chat):
        if line.id and line.id not in messages:
            if file.seen.checkpoint and place[0] >= file.progress.end and ids.count(_key(line.id)):
                raise EarlierChange
            messages[line.id], firsts[line.id] = line, place
            starts.append(place)
        elif line.id:
            earlier, first = messages[line.id], firsts.get(line.id, (0, 0))
            # Its words decide whether the message ends the step before it.
            is_reworded = (earlier.type, words(earlier)) != (line.type, words(line))
            if is_reworded and file.seen.checkpoint and first == file.start:
                raise EarlierChange
            del starts[(bisect_left if is_reworded else bisect_right)(starts, first) :]
            messages[line.id] = line
        elif line.sessionId and not header.sessionId:
            header = line
        elif line.change:
            header.summary = line.change.summary or header.summary
        elif not line.rewound_to:
            reading.strange += 1
        if line.id and line.id in repeats:
            starts.clear()
        if copies := (line.change or line).messages:  # compression gives them new ids and times
            if file.seen.checkpoint:
                raise EarlierChange
            starts.clear()
            said = {(message.type, words(message)) for message in messages.values()}
            for message in copies:
                if (message.type, words(message)) not in said:
                    messages.setdefault(message.id, message)
                elif message.id not in messages and words(message):
                    repeats.add(message.id)
    for key in {_key(each) for each in (*messages, *repeats) if each}:
        if not ids.count(key):
            ids.add(key)
    file.progress.ids, resumable = ids.packed(), set(starts)
    return header, [
        (firsts[name] if firsts.get(name) in resumable else None, message)
        for name, message in messages.items()
        if name not in repeats
    ]


def _key(message_id: str) -> int:
    return zlib.crc32(message_id.encode())


def _log(reading: Reading) -> Iterator[Draft]:
    log = reading.decode(read_bytes(reading.path), list[Prompt]) or ()
    return _unrecorded(reading, [(each, USER, typed(each)) for each in log])


def _checkpoint(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    saved = reading.decode(read_bytes(path), Chat | list[Message])  # type: ignore[arg-type]
    history = (saved.history if isinstance(saved, Chat) else saved) or []
    log = companion(path.with_name("logs.json"), list[Prompt]) or []
    found = traced(history, log, unquote(path.stem.removeprefix("checkpoint-")))
    if not found and any(map(words, history)):
        # Under any other name, its messages would repeat the chat's, forgotten ones too.
        reading.problem("left out: the logs.json beside it does not say which session it is from")
    return _unrecorded(reading, [(p, ROLES[m.role or ""], words(m)) for p, m in found])


def _unrecorded(reading: Reading, said: list[tuple[Prompt, str, str]]) -> Iterator[Draft]:
    """Yield the messages whose session has no chat file. Each is given as (prompt, role, text)."""
    project = reading.path.parent
    recorded = {chat.stem[-8:] for chat in project.glob("chats/session-*.json*")}
    folder = _folder(reading, project)
    sessions: dict[str, Conversation] = {}
    for prompt, role, text in said:
        if (thread := prompt.sessionId)[:8] not in recorded:
            if thread not in sessions:
                sessions[thread] = Conversation(reading, Context(thread, folder))
            time = moment(prompt.timestamp) if role == USER else None
            sessions[thread].said(role, text, None, time)
    with reading.conversations() as seen:
        for thread, conversation in sessions.items():
            yield from seen.setdefault(thread, Seen()).advance(conversation.drafts)


def _folder(reading: Reading, project: Path, digest: str | None = None) -> str:
    """The working directory behind a project folder, which is named by a slug or a hash."""
    if (marker := project / ".project_root").is_file():
        return read_text(marker).strip()
    registry = companion(project.parents[1] / "projects.json", Registry) or Registry()
    for folder in (*registry.projects, *reading.known_folders):
        hashed = hashlib.sha256(folder.encode(errors="replace")).hexdigest()
        if hashed in (project.name, digest) or registry.projects.get(folder) == project.name:
            return folder
    return "" if re.fullmatch("[0-9a-f]{64}", project.name) else project.name
