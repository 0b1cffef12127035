"""Cline: sessions of the CLI, and tasks of the editor extension."""

import re
from collections.abc import Iterator

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Action, Arguments, actions
from node.importing.parsing.conversation import ASSISTANT, USER, Content, Context, Conversation
from node.importing.parsing.decoding import (
    companion,
    cut,
    decode_or_none,
    inside,
    moment,
    read_bytes,
    text_of,
)
from node.importing.parsing.editors import VS_CODE
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading

_SHOWN = "ui_messages.json"
_SENT = "api_conversation_history.json"
_TOOL_CALL = re.compile(r"^<[a-z]+_[a-z_]+>$", re.MULTILINE)
_SAID_IN_CALL = ("result", "question", "response")
_SPEAKERS = {
    "task": USER,
    "user_feedback": USER,
    "text": ASSISTANT,
    "completion_result": ASSISTANT,
    "followup": ASSISTANT,
    "plan_mode_respond": ASSISTANT,
}


class Message(Struct):
    id: str | None = None
    role: str | None = None
    ts: float | None = None
    content: Content = None


class Session(Struct):
    messages: list[Message]
    sessionId: str | None = None


class Shown(Struct):
    ts: float | None = None
    say: str | None = None
    ask: str | None = None
    text: str | None = None
    partial: bool | None = None


class Detail(Struct):
    """The JSON that some entries hold as their text."""

    tool: str | None = None
    path: str | None = None
    question: str | None = None
    response: str | None = None


class Description(Struct):
    id: str | None = None
    cwd: str | None = None
    cwdOnTaskInitialization: str | None = None
    started_at: str | None = None


def places(home: Home) -> list[Place]:
    data = home.folder("CLINE_DATA_DIR", home.folder("CLINE_DIR", ".cline") / "data")
    editors = home.editor_folders(*VS_CODE, "Cursor", "Windsurf")
    roots = [data, *(user / "globalStorage/saoudrizwan.claude-dev" for user in editors)]
    return [
        Place(home.folder("CLINE_SESSION_DATA_DIR", data / "sessions"), ("*/*.messages.json",)),
        *(Place(root / "tasks", (f"*/{_SHOWN}", f"*/{_SENT}")) for root in roots),
    ]


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.name == _SENT and path.with_name(_SHOWN).exists():
        return
    conversation = Conversation(reading, _context(reading))
    if path.name == _SHOWN:
        entries = reading.decode(read_bytes(path), list[Shown])
        _task(conversation, entries or [])
    elif path.name == _SENT:
        _sent(conversation, reading.decode(read_bytes(path), list[Message]) or [])
    elif session := reading.decode(read_bytes(path), Session):
        conversation.context.thread = session.sessionId or conversation.context.thread
        _messages(conversation, session.messages)
    yield from reading.unseen(conversation.drafts)


def _context(reading: Reading) -> Context:
    folder = reading.path.parent
    if reading.path.name in (_SHOWN, _SENT):
        tasks = companion(folder.parents[1] / "state/taskHistory.json", list[Description]) or ()
        cwd = next((t.cwdOnTaskInitialization for t in tasks if t.id == folder.name), "")
        return Context(folder.name, cwd or "", time=moment(folder.name))
    session = companion(folder / f"{folder.name}.json", Description) or Description()
    return Context(folder.name, session.cwd or "", time=moment(session.started_at))


def _messages(conversation: Conversation, messages: list[Message]) -> None:
    for message in messages:
        # A fork keeps both id and time. The id alone is too short to be unique everywhere.
        time = moment(message.ts)
        record = f"{message.id}/{time or conversation.context.thread}" if message.id else None
        if message.role in (USER, ASSISTANT) and message.content is not None:
            clean = _typed if message.role == USER else _spoken
            conversation.message(message.role, message.content, record, time, clean)
        else:
            conversation.reading.strange += 1


def _sent(conversation: Conversation, messages: list[Message]) -> None:
    """Add the messages sent to the model, split as the extension shows them so that ids agree."""
    for message in messages:
        blocks = message.content if isinstance(message.content, list) else [message.content or ""]
        time = moment(message.ts)
        conversation.reading.strange += message.role not in (USER, ASSISTANT)
        for block in blocks:
            text = block if isinstance(block, str) else text_of(block.text)
            if message.role == USER:
                conversation.said(USER, _typed(text), None, time)
            elif message.role == ASSISTANT and not text:
                conversation.message(ASSISTANT, [block], None, time)
            elif message.role == ASSISTANT:
                words, *call = _TOOL_CALL.split(_spoken(text), maxsplit=1)
                for piece in (words, *(inside(c, name) for c in call for name in _SAID_IN_CALL)):
                    conversation.said(ASSISTANT, piece, None, time)


def _task(conversation: Conversation, entries: list[Shown]) -> None:
    for index, entry in enumerate(entries):
        kind, text, time = entry.say or entry.ask, entry.text or "", moment(entry.ts)
        conversation.reading.strange += not kind
        if entry.partial and index == len(entries) - 1:
            return
        detail = decode_or_none(text, Detail) if text.startswith("{") else None
        role = USER if index == 0 and kind == "text" else _SPEAKERS.get(kind or "")
        if role:
            words = detail and role == ASSISTANT and (detail.question or detail.response)
            # A message is identified by its text, because the copy sent to the model has no time.
            conversation.said(role, words or text.removesuffix("HAS_CHANGES"), None, time)
        else:
            conversation.did(_actions(kind, text, detail), None, time)


def _actions(kind: str | None, text: str, detail: Detail | None) -> list[Action]:
    if kind == "command":
        return actions(kind, Arguments(command=text.removesuffix("REQ_APP")))
    return actions(detail.tool, Arguments(path=detail.path)) if kind == "tool" and detail else []


def _typed(text: str) -> str:
    text = cut(text, "environment_details", "file_content", "mode_notice").strip()
    if text.startswith("<user_input"):
        return text.partition(">")[2].removesuffix("</user_input>")
    for element in ("task", "feedback", "answer", "user_message"):
        if text.startswith((f"<{element}>", "[", "The user")) and (words := inside(text, element)):
            return words
    is_result = text.startswith("[") and "] Result:" in text[:1000]
    return "" if is_result or text.startswith(("[ERROR]", "[TASK RESUMPTION]")) else text


def _spoken(text: str) -> str:
    return cut(text, "thinking")
