"""Cline: sessions of the CLI, and tasks of the editor extension."""

import re
from collections.abc import Iterator

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import (
    ASSISTANT,
    USER,
    Block,
    Content,
    Context,
    Conversation,
)
from node.importing.parsing.decoding import (
    companion,
    cut,
    decode_or_none,
    decode_raw,
    inside,
    moment,
    read_bytes,
    text_of,
)
from node.importing.parsing.editors import VS_CODE
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.parsing.results import field, result_of, text_in
from node.importing.parsing.steps import REFUSED, Call

_SHOWN = "ui_messages.json"
_SENT = "api_conversation_history.json"
_TOOL_CALL = re.compile(r"^<[a-z]+_[a-z_]+>$", re.MULTILINE)
_SAID_IN_CALL = ("result", "question", "response")
_DENIED = "The user denied this operation"
_REFUSAL = re.compile(r"\buser (?:denied|rejected)|(?:denied|rejected) by (?:the )?user", re.I)
_STATUS = re.compile(r"(?:exited with|[Ee]xit) code:? (\d+)")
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
    metadata: object = None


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
    editors.append(home.path / ".vscode-server/data/User")  # over SSH or WSL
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
            is_reminder = field(message.metadata, "userRunSpan") == 0
            own_words = _unless_reminder if is_reminder else str
            conversation.message(message.role, message.content, record, time, clean, own_words)
            for block in message.content if isinstance(message.content, list) else ():
                if isinstance(block, Block) and block.type == "tool_result":
                    _result(conversation, block, time)
        else:
            conversation.reading.strange += 1


def _unless_reminder(text: str) -> str:
    return "" if text.startswith("[SYSTEM]") else text


def _result(conversation: Conversation, block: Block, time: int | None) -> None:
    key = text_of(block.tool_use_id)
    if not (call := conversation.pending.get(key)):
        return
    content = decode_raw(block.content)
    text = text_in(content)
    if block.is_error and _REFUSAL.search(text[:200]):
        conversation.undone(call, REFUSED)
    elif call.questions and not block.is_error:
        conversation.answered([(call.questions[0], text)], key, time)
    else:
        content = decode_or_none(content, object) or content
        for each in content if isinstance(content, list) else [content]:
            error, success = text_of(field(each, "error")), field(each, "success")
            status = found[1] if (found := _STATUS.search(error)) else 0 if success else None
            output = f"{text_of(field(each, 'result'))}\n{error}".strip() or text
            result = result_of(output, status, block.is_error or success is False)
            command = text_of(field(each, "query")).strip()
            if command in call.commands or len(call.actions) == 1:
                conversation.ended(call, result, command if command in call.commands else "")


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
    call: Call | None = None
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
        elif kind == "command":
            call = conversation.call(kind, Arguments(command=text.removesuffix("REQ_APP")))
            conversation.did([call], None, time)
        elif kind == "tool" and detail:
            call = conversation.call(detail.tool, Arguments(path=detail.path))
            conversation.did([call], None, time)
        elif call and kind == "command_output":
            call.output.append(text)
        elif call and kind == "api_req_started":  # this request tells the model how the call went
            opening = text.partition("Result:")[2][:200]
            if _DENIED in opening:
                conversation.undone(call, REFUSED)
            elif call.output or "Command " in opening:
                status = _STATUS.search(opening.partition("Output:")[0])
                conversation.ended(call, result_of("\n".join(call.output), status and status[1]))
            call = None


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
