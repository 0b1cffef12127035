"""Claude Code: session and subagent transcripts, and memory notes."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from msgspec import Raw, Struct
from msgspec.structs import replace

from lanes.intake.drafts import Draft
from lanes.intake.facts import NAME, PLAN
from node.common.projects import portable
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import (
    ASSISTANT,
    USER,
    Block,
    Content,
    Context,
    Conversation,
    Held,
    text_digest,
)
from node.importing.parsing.decoding import (
    companion,
    cut,
    decode_or_none,
    inside,
    moment,
    text_of,
)
from node.importing.parsing.following import LINE_BYTES, follow
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.sources import claude_code_queue as queue
from node.importing.sources import claude_code_results as results
from node.importing.sources import markdown

_PATTERNS = (
    "*/*.jsonl",
    "*/*/subagents/agent-*.jsonl",
    "*/*/subagents/workflows/*/agent-*.jsonl",
    "*/memory/*.md",
)
_INJECTED = ("system-reminder", "ide_opened_file", "ide_selection", "ide_diagnostics")
_MACHINE_TEXT = (
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<teammate-message",
    "<user-prompt-submit-hook>",
    "Base directory for this skill:",
    "Caveat: The messages below were generated",
    "This session is being continued from a previous",
)
_TITLE_FORMS = {"ai-title": "", "custom-title": NAME, "summary": ""}
_RECAP_HINT = "(disable recaps in /config)"
_OBSERVER = re.compile(r"[\\/]\.claude-mem(?:[\\/]|$)")
_INTERRUPTED = "[Request interrupted by user"
_PLAN = "Implement the following plan:"
_AFTER_PLAN = "If you need specific details from before exiting plan mode"


class Message(Struct, gc=False):
    content: Content = None
    model: str | None = None


class Attachment(Struct, gc=False):
    type: str | None = None
    commandMode: str | None = None
    prompt: Content = None


class Record(Struct, gc=False):
    type: str | None = None
    uuid: str | None = None
    sessionId: str | None = None
    agentId: str | None = None
    timestamp: str | float | None = None
    cwd: str | None = None
    gitBranch: str | None = None
    isMeta: bool | None = None
    isSidechain: bool | None = None
    isCompactSummary: bool | None = None
    isApiErrorMessage: bool | None = None
    message: Message | None = None
    attachment: Attachment | None = None
    subtype: object = None
    operation: object = None
    content: object = None
    aiTitle: object = None
    customTitle: object = None
    summary: object = None
    leafUuid: object = None
    toolUseResult: Raw = Raw()


class Session(Context):
    latest: str = ""  # the id of the latest message


class Settings(Struct):
    autoMemoryDirectory: str = ""


def places(home: Home) -> list[Place]:
    roots = (home.folder("CLAUDE_CONFIG_DIR", ".claude"), home.path / ".config/claude")
    found = [Place(root / "projects", _PATTERNS) for root in roots]
    settings = companion(roots[0] / "settings.json", Settings)
    if settings and settings.autoMemoryDirectory.startswith(("~", "/")):
        found.append(Place(home.expand(settings.autoMemoryDirectory), ("*.md",), polled=True))
    return found


def read(reading: Reading) -> Iterator[Draft]:
    path = reading.path
    if path.suffix == ".md":
        yield from markdown.read_notes(reading, _launch_folder(reading, path.parent.parent))
    elif not path.name.startswith("agent-acompact-"):
        yield from follow(reading, Session(path.stem), Record, _handle, (USER, ASSISTANT))


def _handle(conversation: Conversation, session: Session, record: Record) -> None:
    role, queued = record.type, record.attachment
    if queued and queued.type == "queued_command" and queued.commandMode in ("prompt", None):
        role, content = USER, queued.prompt
        if not record.uuid and (time := moment(record.timestamp)):
            # A fork's copy has the same time but another session, so the id is made from the time.
            record.uuid = f"{time}/{text_digest(_opening(content))}"
    elif role in (USER, ASSISTANT) and record.message and record.message.content is not None:
        content = record.message.content
        if role == USER and isinstance(content, list):
            for block in content:
                if isinstance(block, Block) and block.type == "tool_result":
                    results.add(conversation, block, record.toolUseResult, record.timestamp)
            if _is_tool_result(content):  # nine in ten user records are these
                return
    else:
        _bookkeeping(conversation, session, record)
        return
    if role == USER and conversation.held and not record.isCompactSummary:
        queue.recorded(conversation, _all_typed(content))
    if record.isMeta or record.isCompactSummary or record.isApiErrorMessage:
        return
    _locate(session, record)
    time, opening = moment(record.timestamp), _opening(content)
    if role == ASSISTANT:
        queue.deliver(conversation, time)
        if opening != "No response requested.":
            conversation.message(ASSISTANT, content, record.uuid, time)
            _plans(conversation, content, time)
    elif opening.startswith(_INTERRUPTED):
        conversation.end_turn()
        conversation.message(USER, content, record.uuid, time, _typed)
    elif opening.startswith(_PLAN):  # the person approved it, but the assistant wrote it
        plan = opening.removeprefix(_PLAN).partition(_AFTER_PLAN)[0]
        conversation.said(ASSISTANT, plan, record.uuid, time)
        if conversation.step and (draft := conversation.step.draft):
            draft.facts = replace(draft.facts, form=PLAN, folder=session.launch_folder)
    elif not record.isSidechain:  # a subagent's prompts come from its parent, not from a person
        results.notified(conversation, opening)
        conversation.message(USER, content, record.uuid, time, _typed)
    if conversation.held and session.time:
        for form in _TITLE_FORMS.values():
            if title := conversation.held.pop(f"title/{form}", None):
                conversation.titled(title.text, form)


def _locate(session: Session, record: Record) -> None:
    if thread := record.sessionId:
        session.thread = f"{thread}/{record.agentId}" if record.agentId else thread
    if record.cwd and record.cwd != session.folder and not _is_gone_below(record.cwd, session):
        session.folder = record.cwd
        # Another memory tool has a model watch each session, and quotes its output.
        session.is_copy = bool(_OBSERVER.search(record.cwd))
    session.branch, session.latest = record.gitBranch or "", record.uuid or ""
    session.is_subagent = bool(record.isSidechain)
    session.parent = record.sessionId or "" if record.isSidechain else ""


def _bookkeeping(conversation: Conversation, session: Session, record: Record) -> None:
    kind, text, time = record.type, text_of(record.content), moment(record.timestamp)
    if kind == "queue-operation":
        results.notified(conversation, text)
        queue.operate(conversation, text_of(record.operation), _typed(text), time)
    elif kind == "system" and record.subtype == "away_summary" and record.uuid:
        _locate(session, record)
        conversation.recapped(text.removesuffix(_RECAP_HINT), record.uuid, time)
    elif kind in _TITLE_FORMS:
        title, form = record.aiTitle or record.customTitle or record.summary, _TITLE_FORMS[kind]
        if kind == "summary" and record.leafUuid != session.latest:
            return  # it may describe another file's session
        if session.time:
            conversation.titled(title, form)
        else:  # only a message says which project this is, and so whether it is excluded
            conversation.held[f"title/{form}"] = Held(text_of(title), conversation.line)
    else:
        # Releases keep adding types of record, but none of those has a message.
        conversation.reading.strange += kind in (None, USER, ASSISTANT) or bool(record.message)


def _plans(conversation: Conversation, content: Content, time: int | None) -> None:
    for block in content if isinstance(content, list) else ():
        if isinstance(block, Block) and block.name == "ExitPlanMode":
            plan = block.input.plan if isinstance(block.input, Arguments) else None
            conversation.planned(text_of(plan), time)


def _all_typed(content: Content) -> str:
    blocks = content if isinstance(content, list) else [content or ""]
    return "\n".join(_typed(b if isinstance(b, str) else text_of(b.text)) for b in blocks)


def _is_gone_below(cwd: str, context: Context) -> bool:
    """Whether `cwd` is a deleted subfolder of the session's folder, whose project it keeps."""
    inner, outer = portable(cwd), portable(context.folder)
    return bool(outer) and inner.startswith(f"{outer}/") and not os.path.isdir(cwd)


def _is_tool_result(content: Content) -> bool:
    only = content[0] if isinstance(content, list) and len(content) == 1 else None
    return isinstance(only, Block) and only.type == "tool_result"


def _opening(content: Content) -> str:
    first = content[0] if isinstance(content, list) and content else content
    text = first.text if isinstance(first, Block) else first
    return text if isinstance(text, str) else ""


def _typed(text: str) -> str:
    """Return what the person typed in a `user` block, without the text that the tool added."""
    text = cut(text, *_INJECTED).strip()
    if text.startswith(("<command-name>", "<command-message>")):
        words = inside(text, "command-args")
        return f"{inside(text, 'command-name')} {words}" if words else ""
    if text.startswith("<bash-input>"):
        return f"Ran: {inside(text, 'bash-input')}"
    return "" if text.startswith((*_MACHINE_TEXT, _INTERRUPTED)) else text


def _launch_folder(reading: Reading, project: Path) -> str:
    """Find the working directory of a folder in `projects`, whose name is a lossy form of it."""
    if project.parent.name != "projects":
        return ""
    for folder in reading.known_folders:
        if re.sub("[^a-z0-9]", "-", folder.lower()) == project.name.lower():
            return folder
    for transcript in filter(Path.is_file, project.glob("*.jsonl")):
        with transcript.open("rb") as file:
            for line in islice(iter(lambda: file.readline(LINE_BYTES), b""), 20):
                if (record := decode_or_none(line, Record)) and record.cwd:
                    return record.cwd
    return ""
