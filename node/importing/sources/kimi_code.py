"""Kimi Code: a log for each of a session's agents, and a file of state that holds the title."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from lanes.intake.drafts import Draft
from lanes.intake.facts import NAME
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation, text_digest
from node.importing.parsing.decoding import (
    companion,
    cut,
    decode_or_none,
    inside,
    moment,
    read_bytes,
    text_of,
)
from node.importing.parsing.following import follow, records
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading, Seen
from node.importing.parsing.results import answer_in, field, result_of, text_in
from node.importing.parsing.steps import NOT_RUN, REFUSED

_MAIN, _STATE = "main", "state.json"
_MESSAGE, _EVENT = "context.append_message", "context.append_loop_event"
_INJECTED = ("<system>", "<system-reminder>", "<hook_result", "<imported_context")
_STATUS = re.compile(r"Command failed with exit code: (-?\d+)\.")
_NOT_RUN = re.compile(r'Tool "[^"]*" was (?:not run|denied)')
_REFUSAL = re.compile(r'Tool "[^"]*" was not run because the user rejected')


class Part(Struct):
    type: object = None
    text: object = None
    meta: object = None


class Origin(Struct):
    kind: object = USER
    trigger: object = None
    skillName: object = None
    skillArgs: object = None
    commandName: object = None
    commandArgs: object = None


class Function(Struct):
    name: str | None = None
    arguments: Input = None


class Use(Function):
    id: object = None
    function: Function | None = None


class Message(Struct):
    id: object = None
    role: object = None
    content: list[Part] = []
    origin: Origin | None = None
    toolCalls: list[Use] | None = None
    toolCallId: object = None


class Event(Struct):
    type: object = None
    uuid: str | None = None
    part: Part | None = None
    toolCallId: object = None
    name: str | None = None
    args: Input = None
    display: object = None
    result: object = None


class Record(Struct):
    type: str = ""
    time: object = None
    message: Message | str | None = None
    event: Event | str | None = None
    environmentDisclosure: object = None


class State(Struct):
    cwd: object = None
    workDir: object = None
    createdAt: object = None
    forkedFrom: object = None
    title: object = None
    titleKind: object = None
    custom: object = None


class Session(Context):
    """A fork opens with copies of its origin's records, which stay in the origin's thread."""

    agent: str = _MAIN
    own: str = ""
    origin: str = ""
    started: int = 0


def places(home: Home) -> list[Place]:
    root = home.folder("KIMI_CODE_HOME", ".kimi-code") / "sessions"
    return [Place(root, ("*/*/agents/*/wire.jsonl", f"*/*/{_STATE}"))]


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.name == _STATE:
        return _title(reading)
    folder = path.parents[2]
    session = _session(folder, companion(folder / _STATE, State) or State(), path.parent.name)
    return follow(reading, session, Record, _handle, (_MESSAGE, _EVENT))


def _session(folder: Path, state: State, agent: str) -> Session:
    started = moment(state.createdAt)
    return Session(
        folder=text_of(state.cwd or state.workDir),
        time=started,
        scope=text_of(field(state.custom, "kimi_cli_session_id")),
        is_subagent=agent != _MAIN,
        agent=agent,
        own=folder.name,
        origin=text_of(state.forkedFrom),
        started=started or 0,
    )


def _title(reading: Reading) -> Iterator[Draft]:
    """Yield a new title. The log is then read again, for its last time and any private turn."""
    state = reading.decode(read_bytes(reading.path), State) or State()
    log = reading.beside(reading.path.parent / "agents" / _MAIN / "wire.jsonl")
    # Any other kind of title is the opening of the first prompt.
    if state.titleKind not in ("generated", "custom") or not log.path.is_file():
        return
    with reading.conversations() as seen:
        mark = seen.setdefault("", Seen())
        if mark.version == (version := text_digest(f"{state.titleKind}/{state.title}")):
            return
        session = _session(reading.path.parent, state, _MAIN)
        conversation, has_spoken = Conversation(log, session), False
        for record in records(log, Record):
            _handle(conversation, session, record)
            has_spoken = has_spoken or bool(conversation.drafts)
            conversation.drafts.clear()
        if has_spoken:  # a session that was only copied from another agent has nothing to title
            session.thread, mark.version = session.own, version
            conversation.titled(state.title, NAME if state.titleKind == "custom" else "")
            yield from conversation.drafts


def _handle(conversation: Conversation, session: Session, record: Record) -> None:
    time = moment(record.time)
    session.folder = session.folder or text_of(field(record.environmentDisclosure, "cwd"))
    is_copy = session.origin and (time or 0) < session.started
    session.thread = session.origin if is_copy else session.own
    if session.is_subagent:
        session.parent, session.thread = session.thread, f"{session.thread}/{session.agent}"
    if record.type == _MESSAGE and isinstance(record.message, Message):
        _message(conversation, record.message, time)
    elif record.type == _EVENT and isinstance(record.event, Event):
        _event(conversation, record.event, time)
    elif record.type == "turn.ended":
        conversation.end_turn()
    else:  # releases keep adding records, nearly all in named families
        is_known = "." in record.type or record.type in ("metadata", "forked")
        conversation.reading.strange += not is_known or record.type in (_MESSAGE, _EVENT)


def _message(conversation: Conversation, message: Message, time: int | None) -> None:
    """Add a prompt. Other roles occur only in sessions that came from the older Kimi CLI."""
    parts = (p for p in message.content if p.type == "text" and not field(p.meta, "source"))
    texts = [text_of(part.text) for part in parts]
    if message.role == USER and not conversation.context.is_subagent:
        text = _typed(message.origin or Origin(), texts)
        record = text_of(message.id) or (f"{time}/{text_digest(text)}" if time else None)
        conversation.said(USER, text, record, time)
    elif message.role == ASSISTANT and not message.origin:
        conversation.said(ASSISTANT, "\n\n".join(texts), None, time)
        uses = [(use.function or use, use.id) for use in message.toolCalls or ()]
        conversation.did(
            [conversation.call(f.name, f.arguments, key) for f, key in uses], None, time
        )
    elif message.role == "tool":
        text = "\n".join(texts)
        status = _STATUS.search(text)
        result = result_of(cut(text, "system"), status and status[1], "<system>ERROR" in text)
        conversation.ended(conversation.pending.get(text_of(message.toolCallId)), result)


def _typed(origin: Origin, texts: list[str]) -> str:
    if origin.kind == USER:
        return "\n\n".join(text for text in texts if not text.lstrip().startswith(_INJECTED))
    if origin.kind == "shell_command" and (command := inside("".join(texts), "bash-input")):
        return f"Ran: {html.unescape(command)}"
    if origin.trigger == "user-slash" and (
        words := text_of(origin.skillArgs or origin.commandArgs)
    ):
        return f"/{text_of(origin.skillName or origin.commandName)} {words}"
    return ""


def _event(conversation: Conversation, event: Event, time: int | None) -> None:
    if event.type == "content.part" and event.part and event.part.type == "text":
        conversation.said(ASSISTANT, text_of(event.part.text), event.uuid, time)
    elif event.type == "tool.call":
        call = conversation.call(event.name, event.args, event.toolCallId)
        conversation.did([call], event.uuid, time)
        if field(event.display, "kind") == "plan_review":
            conversation.planned(text_of(field(event.display, "plan")), time)
    elif event.type == "tool.result":
        _result(conversation, text_of(event.toolCallId), event.result, time)


def _result(conversation: Conversation, key: str, result: object, time: int | None) -> None:
    if not (call := conversation.pending.get(key)):
        return
    text, failed = text_in(field(result, "output")), field(result, "isError")
    if failed and _REFUSAL.match(text):
        conversation.undone(call, REFUSED)
        if not conversation.context.is_subagent:  # a subagent is also told what to do next
            conversation.corrected(text.partition(" Reason: ")[2], key, time)
    elif failed and _NOT_RUN.match(text):
        conversation.undone(call, NOT_RUN)
    elif call.questions:
        call.is_over, answers = True, field(decode_or_none(text, object), "answers")
        asked = [(question, answer_in(field(answers, question))) for question in call.questions]
        conversation.answered(asked, key, time)
    elif failed:
        status = (_STATUS.findall(text) or [None])[-1]
        conversation.ended(call, result_of(_STATUS.sub("", text), status, failed=True))
    elif text.startswith("task_id: "):  # the command goes on in the background
        call.is_over = True
    else:
        conversation.ended(call, result_of(text.removeprefix("Command executed successfully."), 0))
