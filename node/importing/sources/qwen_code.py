"""Qwen Code: a log for each session and each subagent, and memory notes.

It is a fork of Gemini CLI, with the same parts in a message and the same text in a command's
result. Its logs have a shape and a folder of their own.
"""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from lanes.intake.drafts import Draft
from lanes.intake.facts import NAME
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import companion, cut, moment, text_of
from node.importing.parsing.following import follow, records
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.parsing.results import answer_in, field, result_of
from node.importing.parsing.steps import NOT_RUN, REFUSED
from node.importing.sources import gemini_records, markdown
from node.importing.sources.gemini_calls import command_result

_PATTERNS = (
    "*/chats/*.jsonl",
    "*/chats/archive/*.jsonl",
    "*/subagents/*/agent-*.jsonl",
    "*/memory/*.md",
    "*/memory/*/*.md",
)
_SPOKEN = (USER, ASSISTANT, "tool_result")
_INJECTED = ("qwen:user-prompt-submit-context", "system-reminder", "task-notification")
_REFUSALS = ("User did not allow", "was canceled by the user")


class Part(gemini_records.Part):
    functionCall: gemini_records.Call | None = None
    functionResponse: object = None


class Message(Struct):
    parts: list[Part] = []


class Outcome(Struct):
    status: object = None
    executionStatus: object = None
    resultDisplay: object = None


class Payload(Struct):
    displayText: object = None
    customTitle: object = None
    titleSource: object = None
    outputHistoryItems: object = None


class Record(Struct):
    type: str = ""
    subtype: object = None
    uuid: str | None = None
    sessionId: str | None = None
    agentId: str | None = None
    timestamp: object = None
    cwd: str | None = None
    gitBranch: str | None = None
    provenance: object = None
    forkedFrom: object = None
    message: Message | None = None
    toolCallResult: Outcome | None = None
    systemPayload: Payload | None = None


def places(home: Home) -> list[Place]:
    root = home.folder("QWEN_HOME", ".qwen")
    setting = field(companion(root / "settings.json", object), "advanced", "runtimeOutputDir")
    roots = [root, home.folder("QWEN_RUNTIME_DIR", root)]
    # A relative folder lies in each project, where it cannot be found from here.
    if (chosen := text_of(setting)).startswith("~") or Path(chosen).is_absolute():
        roots.append(home.expand(chosen))
    return [Place(each / "projects", _PATTERNS) for each in dict.fromkeys(roots)]


def read(reading: Reading) -> Iterator[Draft]:
    if reading.path.suffix == ".md":
        return markdown.read_notes(reading, _notes_folder(reading))
    return follow(reading, Context(reading.path.stem), Record, _handle, _SPOKEN)


def _handle(conversation: Conversation, context: Context, record: Record) -> None:
    # A fork opens with copies of its origin's records, which stay in the origin's thread.
    if session := text_of(field(record.forkedFrom, "sessionId")) or record.sessionId:
        context.thread = f"{session}/{record.agentId}" if record.agentId else session
        context.is_subagent, context.parent = bool(record.agentId), session * bool(record.agentId)
    context.folder = record.cwd or context.folder
    context.branch = record.gitBranch or context.branch
    time, payload = moment(record.timestamp), record.systemPayload or Payload()
    if record.type == "system":
        _note(conversation, record, payload, time)
    elif record.type not in _SPOKEN or not record.message:
        conversation.reading.strange += 1
    elif record.type == ASSISTANT:
        _reply(conversation, record.message.parts, record.uuid, time)
    elif record.type == "tool_result":
        for part in record.message.parts:
            _result(conversation, part.functionResponse, record.toolCallResult or Outcome(), time)
    elif not record.agentId and record.provenance in (None, "real_user"):
        text = _typed(record, record.message.parts, text_of(payload.displayText))
        if record.subtype == "mid_turn_user_message" and record.uuid:
            conversation.aside(USER, text, record.uuid, time)
        elif record.subtype in (None, "realtime_message"):
            conversation.said(USER, text, record.uuid, time)


def _typed(record: Record, parts: list[Part], displayed: str) -> str:
    texts = [displayed] if displayed else [cut(part.text or "", *_INJECTED) for part in parts]
    texts = [text for text in texts if text.strip()]
    if record.provenance is None:  # these releases append a hook's context as an unmarked part
        del texts[1:]
    return gemini_records.words(gemini_records.Message(type=USER, content="\n".join(texts)))


def _reply(
    conversation: Conversation, parts: list[Part], uuid: str | None, time: int | None
) -> None:
    text = gemini_records.words(gemini_records.Message(parts=[*parts]))
    conversation.said(ASSISTANT, text, uuid, time)
    uses = [part.functionCall for part in parts if part.functionCall]
    conversation.did([conversation.call(use.name, use.args, use.id) for use in uses], uuid, time)
    for use in uses:
        if use.name == "exit_plan_mode" and isinstance(use.args, Arguments):
            conversation.planned(text_of(use.args.plan), time)


def _result(
    conversation: Conversation, response: object, outcome: Outcome, time: int | None
) -> None:
    key = text_of(field(response, "id"))
    if not (call := conversation.pending.get(key)):
        return
    error = text_of(field(response, "response", "error"))
    text = text_of(field(response, "response", "output")) or error
    answers = field(outcome.resultDisplay, "answers")
    if call.questions and isinstance(answers, list):
        call.is_over = True
        asked = [(text_of(field(a, "question")), answer_in(field(a, "answer"))) for a in answers]
        conversation.answered(asked, key, time)
    elif result := call.commands and command_result(text):
        conversation.ended(call, result)
    elif error and any(refusal in error[:200] for refusal in _REFUSALS):
        conversation.undone(call, REFUSED)
    elif outcome.executionStatus == "not_started" or "permission was declined" in error[:200]:
        conversation.undone(call, NOT_RUN)
    elif error:
        conversation.ended(call, result_of(error, failed=True))
    else:  # an edit, or a command that goes on in the background
        call.is_over = True


def _note(conversation: Conversation, record: Record, payload: Payload, time: int | None) -> None:
    if record.subtype == "custom_title":
        conversation.titled(payload.customTitle, "" if payload.titleSource == "auto" else NAME)
    elif isinstance(payload.outputHistoryItems, list) and record.uuid:
        for item in payload.outputHistoryItems:
            if field(item, "type") == "away_recap":
                conversation.recapped(text_of(field(item, "text")), record.uuid, time)


def _notes_folder(reading: Reading) -> str:
    """Find the working directory of a note's project, whose folder's name is a lossy form of it."""
    memory = next(folder for folder in reading.path.parents if folder.name == "memory")
    for chat in sorted(memory.parent.glob("chats/*.jsonl")):
        with suppress(OSError):
            if (first := next(records(reading.beside(chat), Record), None)) and first.cwd:
                return first.cwd
    return ""
