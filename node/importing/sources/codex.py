"""OpenAI Codex: rollouts in the legacy, envelope and paginated shapes, plain or compressed."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Raw, Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER, Block, Context, Conversation
from node.importing.parsing.decoding import inside, moment, read_bytes, text_of
from node.importing.parsing.following import follow
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading
from node.importing.parsing.results import field
from node.importing.parsing.tally import Tally
from node.importing.sources import codex_calls as calls
from node.importing.sources.codex_reviews import as_prose

_PATTERNS = tuple(
    f"{folders}rollout-*.{suffix}"
    for folders in ("", "*/*/*/")
    for suffix in ("json", "jsonl", "jsonl.zst")
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_REPORTS = ("exec_command_end", "patch_apply_end", "CommandExecution", "FileChange")
_MUST_FIT = ("session_meta", "response_item", "message", None)
_SHOWN = {
    "user_message": USER,
    "agent_message": ASSISTANT,
    "UserMessage": USER,
    "AgentMessage": ASSISTANT,
}
_INJECTED = (
    "# AGENTS.md instructions",
    "<user_instructions>",
    "<environment_context>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<user_shell_command>",
    "<user_action>",
    "<recommended_plugins>",
    "<goal_context>",
    "<codex_internal_context",
    "<skill>",
    "<hook_prompt",
    "<image name",
    "<image>",
    "</image>",
    "Another language model started to solve this problem",
    "Warning: apply_patch was requested via",
    "Warning: The maximum number of unified exec",
)
_IMPORTED_TURN = "external-import-turn-"  # `/import` copies other agents' chats into such turns
_REQUEST = "## My request for Codex:"
_WRAPPED_REQUEST = re.compile(r"^## My request(?: for Codex)?:", re.MULTILINE)
_CANNED_REVIEW = re.compile(
    r"Review the (?:current code changes \(staged, unstaged, and untracked files\)|code changes "
    r"(?:against the base branch|introduced by commit)) .*prioritized.* findings\.",
    re.DOTALL,
)
_COPY_GAP = 250_000  # microseconds: the lines that a fork copies follow one another this closely
_UNIQUE_ID_CHARS = 32  # early releases numbered their turns from zero


class Git(Struct, gc=False):
    branch: str | None = None
    repository_url: str | None = None


class Item(Struct, gc=False):
    """A line's payload. In the legacy shape, the line itself."""

    type: str | None = None
    id: Any = None
    timestamp: Any = None
    role: str | None = None
    content: str | list[Block] | None = None
    name: str | None = None
    arguments: Input = None
    input: Input = None
    action: Input = None
    turn_id: Any = None
    cwd: Any = None
    git: Git | None = None
    source: Any = None
    forked_from_id: Any = None
    subagent_history_start_ordinal: int | None = None
    record_type: str | None = None
    message: object = None
    item: "Item | None" = None
    parent_thread_id: Any = None
    thread_name: Any = None
    text: Any = None
    call_id: Any = None
    output: Raw = Raw()
    command: Any = None
    aggregated_output: Raw = Raw()
    exit_code: Any = None
    status: Any = None
    changes: Any = None


class Line(Item, gc=False):
    ordinal: int | None = None
    payload: Item | None = None


class Document(Struct):
    session: Line
    items: list[Line]


class Session(Context):
    has_header: bool = False
    calls_directly: bool = False  # the model calls tools itself, so events only repeat its calls
    stream: str = ""  # Codex writes each message to two streams; only the first one seen is read
    own_from: int = 0  # a subagent's lines below this ordinal are copies of its parent's
    copied_at: int | None = None  # the time of the latest line, while a parent's are being copied
    in_turn: bool = False  # `scope` is a turn's id, which a fork's copy shares with the original


def places(home: Home) -> list[Place]:
    root = home.folder("CODEX_HOME", ".codex")
    return [Place(root / name, _PATTERNS) for name in ("sessions", "archived_sessions")]


def read(reading: Reading) -> Iterator[Draft]:
    path, session = reading.path, Session(reading.path.name.partition(".")[0])
    if path.suffix == ".json":
        conversation = Conversation(reading, session)
        if document := reading.decode(read_bytes(path), Document):
            for line in (document.session, *document.items):
                _handle(conversation, session, line)
            yield from reading.unseen(conversation.drafts)
    elif path.suffix != ".zst" or not path.with_suffix("").exists():
        yield from follow(reading, session, Line, _handle, _MUST_FIT)


def _handle(conversation: Conversation, session: Session, line: Line) -> None:
    item, time = line.payload or line, moment(line.timestamp)
    if session.copied_at and time:
        session.copied_at = time if time - session.copied_at < _COPY_GAP else None
        if not session.copied_at and not session.in_turn:
            session.scope, conversation.tally = "", Tally()
    conversation.estimated = bool(session.copied_at)
    turn = text_of(item.turn_id)
    if turn and turn.startswith(_IMPORTED_TURN) != session.is_copy:
        conversation.end_turn()
        session.is_copy = not session.is_copy
    if line.type == "session_meta" or (line.type is None and line.id and not session.has_header):
        _header(conversation, session, item, time)
    elif line.type == "turn_context" or item.type in ("task_started", "turn_started"):
        if len(turn) >= _UNIQUE_ID_CHARS and turn != session.scope:
            conversation.end_turn()
            session.scope, conversation.tally, session.in_turn = turn, Tally(), True
        session.folder = text_of(item.cwd) or session.folder
    elif line.ordinal is not None and line.ordinal < session.own_from:
        return
    elif item.type == "message":
        _message(conversation, session, "model", item, time)
    elif line.type == "event_msg" and (role := _SHOWN.get((item.item or item).type or "")):
        content = item.item.content if item.item else text_of(item.message)
        _message(conversation, session, "events", Item(role=role, content=content), time)
    elif item.type in _CALLS:
        tool, given = item.name or item.type, item.arguments or item.input or item.action
        if calls.made(conversation, tool, given, text_of(item.call_id), time):
            session.calls_directly = tool != calls.SCRIPT_TOOL
    elif (item.type or "").endswith("_call_output"):
        calls.returned(conversation, text_of(item.call_id), item.output, time)
    elif (event := item.item or item).type in _REPORTS:
        _reported(conversation, session, event, time)
    elif event.type == "Plan" and session.stream == "events":
        conversation.planned(text_of(event.text), time)
    elif item.type == "thread_name_updated":
        conversation.titled(item.thread_name)
    elif item.type in ("task_complete", "turn_complete", "turn_aborted"):
        conversation.end_turn()
    elif not line.record_type:
        # Releases keep adding types of line and of item, but only a message has a role.
        conversation.reading.strange += not line.type or bool(item.role) or not session.has_header


def _reported(conversation: Conversation, session: Session, event: Item, time: int | None) -> None:
    if event.source == "user_shell":
        return
    key = text_of(event.call_id or event.id)
    if not session.calls_directly and key not in conversation.pending:
        key = calls.made_by_script(conversation, event.command, event.changes, key, time)
    calls.reported(conversation, key, event.status, event.exit_code, event.aggregated_output)


def _header(conversation: Conversation, session: Session, header: Item, time: int | None) -> None:
    thread = text_of(header.id) or session.thread
    if session.has_header:
        if thread != session.thread and not session.in_turn:  # the parent's, copied into a fork
            session.scope, conversation.tally, session.copied_at = thread, Tally(), time
        return
    git = header.git or Git()
    session.has_header, session.thread, session.time = True, thread, time
    session.folder = text_of(header.cwd)
    session.remote, session.branch = git.repository_url or "", git.branch or ""
    session.is_subagent = isinstance(header.source, dict) and "subagent" in header.source
    if session.is_subagent:
        spawner = field(header.source, "subagent", "thread_spawn", "parent_thread_id")
        session.parent = text_of(header.parent_thread_id or spawner or header.forked_from_id)
    session.own_from = header.subagent_history_start_ordinal or 0
    if header.forked_from_id:
        session.scope, session.copied_at = text_of(header.forked_from_id), time


def _message(
    conversation: Conversation, session: Session, stream: str, item: Item, time: int | None
) -> None:
    session.stream = session.stream or stream
    if stream != session.stream:
        return
    content = item.content
    parts = (
        [text_of(part.text) for part in content] if isinstance(content, list) else [content or ""]
    )
    if item.role == USER:
        for part in parts:
            if part.startswith("<environment_context>") and not session.folder:
                session.folder = inside(part, "cwd")
        # A subagent's prompts come from its parent, not from a person.
        parts = [] if session.is_subagent else [_typed(part) for part in parts]
    elif item.role != ASSISTANT:
        return
    conversation.reading.strange += content is None
    text = "\n\n".join(filter(str.strip, parts))
    conversation.said(item.role, text, None, time, "", _request if item.role == USER else as_prose)


def _request(prompt: str) -> str:
    """Leave out the context that the app puts before a request, and a review's canned prompt."""
    if prompt.startswith(("<", "# ")) and (heading := _WRAPPED_REQUEST.search(prompt)):
        return prompt[heading.end() :].strip()
    return "" if _CANNED_REVIEW.fullmatch(prompt) else prompt


def _typed(part: str) -> str:
    part = part.strip()
    if part.startswith(_INJECTED):
        return ""
    return part.partition(_REQUEST)[2] if part.startswith("# ") and _REQUEST in part else part
