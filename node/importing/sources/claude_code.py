"""Claude Code: session and subagent transcripts, and memory notes."""

import os
import re
from collections.abc import Iterator
from itertools import islice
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
    text_digest,
)
from node.importing.parsing.decoding import companion, cut, decode_or_none, inside, moment
from node.importing.parsing.following import LINE_BYTES, follow
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.sources import markdown

_PATTERNS = (
    "*/*.jsonl",
    "*/*/subagents/agent-*.jsonl",
    "*/*/subagents/workflows/*/agent-*.jsonl",
    "*/memory/*.md",
)
_BOOKKEEPING = frozenset((
    "agent-name", "ai-title", "attachment", "bridge-session", "custom-title",
    "file-history-snapshot", "last-prompt", "mode", "permission-mode", "pr-link", "progress",
    "queue-operation", "summary", "system", "worktree-state",
))  # fmt: skip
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
        yield from follow(reading, Context(path.stem), Record, _handle, (USER, ASSISTANT))


def _handle(conversation: Conversation, context: Context, record: Record) -> None:
    role, queued = record.type, record.attachment
    if queued and queued.type == "queued_command" and queued.commandMode in ("prompt", None):
        role, content = USER, queued.prompt
        if not record.uuid and (time := moment(record.timestamp)):
            # A fork's copy has the same time but another session, so the id is made from the time.
            record.uuid = f"{time}/{text_digest(_opening(content))}"
    elif role in (USER, ASSISTANT) and record.message and record.message.content is not None:
        content = record.message.content
        if role == USER and _is_tool_result(content):  # nine in ten user records are these
            return
    else:
        conversation.reading.strange += role not in _BOOKKEEPING
        return
    if record.isMeta or record.isCompactSummary or record.isApiErrorMessage:
        return
    if session := record.sessionId:
        context.thread = f"{session}/{record.agentId}" if record.agentId else session
    if record.cwd and record.cwd != context.folder and not _is_gone_below(record.cwd, context):
        context.folder = record.cwd
    context.branch = record.gitBranch or ""
    time, opening = moment(record.timestamp), _opening(content)
    if role == ASSISTANT:
        if opening != "No response requested.":
            conversation.message(ASSISTANT, content, record.uuid, time)
    elif opening.startswith(_INTERRUPTED):
        conversation.end_turn()
        conversation.message(USER, content, record.uuid, time, _typed)
    elif opening.startswith(_PLAN):  # the person approved it, but the assistant wrote it
        plan = opening.removeprefix(_PLAN).partition(_AFTER_PLAN)[0]
        conversation.said(ASSISTANT, plan, record.uuid, time)
    elif not record.isSidechain:  # a subagent's prompts come from its parent, not from a person
        conversation.message(USER, content, record.uuid, time, _typed)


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
