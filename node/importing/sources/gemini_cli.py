"""Gemini CLI: chats as documents or logs, the prompt log, saved checkpoints and memory notes."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import companion, moment, read_bytes, read_text
from node.importing.parsing.following import records
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading, Seen, advance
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
    elif path.suffix == ".jsonl" or not path.with_suffix(".jsonl").exists():
        yield from reading.unseen(_chat(reading))


def _chat(reading: Reading) -> list[Draft]:
    path = reading.path
    header, messages = _load(reading)
    project = path.parents[1 if path.parent.name == "chats" else 2]
    folder = _folder(reading, project, header.projectHash)
    context = Context(header.sessionId or path.stem, folder, time=moment(header.startTime))
    if header.kind == "subagent":
        context.is_subagent = True
        context.parent = "" if path.parent.name == "chats" else path.parent.name
    conversation = Conversation(reading, context)
    for message in messages:
        role, time = ROLES.get(message.type or ""), moment(message.timestamp)
        # The message's id is not used: the prompt log and checkpoints outlive a chat and have none.
        if role == ASSISTANT:
            conversation.said(role, words(message), None, time)
            gemini_calls.add(conversation, message.toolCalls or [], time)
        elif role and header.kind != "subagent":
            conversation.said(role, words(message), None, time)
        elif not role and message.type not in ("info", "error", "warning"):
            reading.strange += 1
    return conversation.with_title(header.summary)


def _load(reading: Reading) -> tuple[Chat, list[Message]]:
    """Every message that a session ever held, rewound and compressed ones too, once each."""
    if reading.path.suffix == ".json":
        chat = reading.decode(read_bytes(reading.path), Chat) or Chat()
        reading.strange += chat.messages is None
        return chat, chat.messages or []
    header, messages, repeats = Chat(), dict[str | None, Message](), set[str | None]()
    for line in records(reading, Chat):
        if line.id:
            messages[line.id] = line
        elif line.sessionId and not header.sessionId:
            header = line
        elif line.change:
            header.summary = line.change.summary or header.summary
        elif not line.rewound_to:
            reading.strange += 1
        if copies := (line.change or line).messages:  # compression gives them new ids and times
            said = {(message.type, words(message)) for message in messages.values()}
            for message in copies:
                if (message.type, words(message)) not in said:
                    messages.setdefault(message.id, message)
                elif message.id not in messages and words(message):
                    repeats.add(message.id)
    return header, [message for key, message in messages.items() if key not in repeats]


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
            yield from advance(seen.setdefault(thread, Seen()), conversation.drafts)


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
