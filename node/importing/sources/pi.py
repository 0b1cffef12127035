"""pi: one log for each session. It holds every branch of the session's tree, in order of time."""

import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from msgspec import Struct

from lanes.intake.drafts import Draft
from lanes.intake.facts import NAME
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation, text_digest
from node.importing.parsing.decoding import companion, cut_between, moment, text_of
from node.importing.parsing.following import follow, records
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.parsing.results import result_of
from node.importing.parsing.steps import NOT_RUN, REFUSED

_UNSPOKEN = ("system", "custom", "hookMessage", "branchSummary", "compactionSummary")
_STATUS = re.compile(r"Command exited with code (-?\d+)$")
_STOPPED = re.compile(r"Command (?:aborted|timed out|terminated)[^\n]*$")
# pi itself never asks before it acts. Extensions do, and each words a refusal in its own way.
_REFUSAL = re.compile(r"(?i)[^\n]{0,60}(?:blocked|denied|rejected|declined) by (?:the )?user")
_SKILL = re.compile(r'<skill name="([^"\n]+)"')


class Block(Struct):
    type: str | None = None
    text: object = None
    id: object = None
    name: str | None = None
    arguments: Input = None


class Message(Struct):
    role: str | None = None
    content: str | list[Block] | None = None
    toolCallId: object = None
    isError: object = None
    command: object = None
    excludeFromContext: object = None


class Entry(Struct):
    type: str = ""
    id: object = None
    timestamp: object = None
    message: Message | None = None
    cwd: object = None
    parentSession: object = None
    name: object = None


class Settings(Struct):
    sessionDir: str = ""


class Session(Context):
    """A fork opens with copies of its origin's entries, which stay in the origin's thread."""

    started: int = 0
    own: tuple[str, str] = ("", "")  # a thread and its folder
    origin: tuple[str, str] | None = None


def places(home: Home) -> list[Place]:
    root = home.folder("PI_CODING_AGENT_DIR", ".pi/agent")
    setting = (companion(root / "settings.json", Settings) or Settings()).sessionDir
    # A relative folder lies in each project, where it cannot be found from here.
    chosen = {setting, home.environ.get("PI_CODING_AGENT_SESSION_DIR", "")}
    moved = [home.expand(f) for f in sorted(chosen) if f.startswith("~") or Path(f).is_absolute()]
    return [
        Place(root / "sessions", ("*/*.jsonl",)),
        *(Place(folder, ("*_*.jsonl",)) for folder in moved),
    ]


def read(reading: Reading) -> Iterator[Draft]:
    thread = _session_id(reading.path.name)
    return follow(reading, Session(thread, own=(thread, "")), Entry, _handle, ("message",))


def _handle(conversation: Conversation, session: Session, entry: Entry) -> None:
    time = moment(entry.timestamp)
    if entry.type == "session":
        session.started, folder = time or 0, text_of(entry.cwd)
        session.own = text_of(entry.id) or session.thread, folder
        if parent := text_of(entry.parentSession):
            session.origin = _session_id(parent), _folder(conversation.reading, parent) or folder
        return
    is_copy = time and time < session.started
    session.thread, session.folder = session.origin if is_copy and session.origin else session.own
    if entry.type == "message":
        _message(conversation, entry.message or Message(), time)
    elif entry.type == "session_info":
        conversation.titled(entry.name, NAME)
    else:  # releases keep adding entries, each with a type and a time
        conversation.reading.strange += not (entry.type and time)


def _message(conversation: Conversation, message: Message, time: int | None) -> None:
    content = message.content
    blocks = content if isinstance(content, list) else [Block("text", content)]
    text = "\n\n".join(text_of(block.text) for block in blocks if block.type == "text")
    uses = [block for block in blocks if block.type == "toolCall"]
    # An entry's id is short, and is made anew when an old file is upgraded. Its time is kept.
    known_by = f"{text}{text_of(message.command)}{text_of(uses[0].id) if uses else ''}"
    record = f"{time}/{message.role}/{text_digest(known_by)}" if time else None
    if message.role == USER:
        conversation.said(USER, _typed(text), record, time)
    elif message.role == ASSISTANT:
        conversation.said(ASSISTANT, text, record, time)
        calls = [conversation.call(use.name, use.arguments, use.id) for use in uses]
        conversation.did(calls, record, time)
    elif message.role == "toolResult":
        _result(conversation, message, text)
    elif message.role == "bashExecution":
        # With `!!` the person kept the command from the model, so no model may recall it.
        if (command := text_of(message.command)) and not message.excludeFromContext:
            conversation.said(USER, f"Ran: {command}", record, time)
    elif message.role not in _UNSPOKEN:
        conversation.reading.strange += 1


def _result(conversation: Conversation, message: Message, text: str) -> None:
    call = conversation.pending.get(text_of(message.toolCallId))
    if not message.isError:
        conversation.ended(call, result_of(text.removeprefix("(no output)"), 0))
    elif status := _STATUS.search(text):
        conversation.ended(call, result_of(text[: status.start()], status[1]))
    elif _STOPPED.search(text[-200:]):
        conversation.ended(call, result_of(text, failed=True))
    else:
        conversation.undone(call, REFUSED if _REFUSAL.match(text) else NOT_RUN)


def _typed(prompt: str) -> str:
    """Remove the files and the skill that pi put before the person's words."""
    if skill := _SKILL.match(prompt):
        words = prompt.partition("\n</skill>")[2].strip()
        return f"/skill:{skill[1]} {words}" if words else ""
    return cut_between(prompt, '<file name="', "</file>")


def _session_id(path: str) -> str:
    return PureWindowsPath(path).stem.partition("_")[2]


def _folder(reading: Reading, session_file: str) -> str:
    """Return the working directory of another session, or "" if its file is gone."""
    path = Path(session_file)
    try:
        header = next(records(reading.beside(path), Entry), None) if path.is_file() else None
    except OSError:
        return ""
    return text_of(header.cwd) if header else ""
