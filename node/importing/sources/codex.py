"""OpenAI Codex: rollouts in the legacy, envelope and paginated shapes, plain or compressed."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.actions import Input, actions
from node.importing.parsing.conversation import ASSISTANT, USER, Block, Context, Conversation
from node.importing.parsing.decoding import inside, moment, read_bytes, text_of
from node.importing.parsing.following import follow
from node.importing.parsing.places import Home, Place
from node.importing.parsing.reading import Reading

_PATTERNS = tuple(
    f"{folders}rollout-*.{suffix}"
    for folders in ("", "*/*/*/")
    for suffix in ("json", "jsonl", "jsonl.zst")
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_BOOKKEEPING = ("event_msg", "compacted", "world_state", "reasoning", "_call", "_output")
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


class Line(Item, gc=False):
    ordinal: int | None = None
    payload: Item | None = None


class Document(Struct):
    session: Line
    items: list[Line]


class Session(Context):
    has_header: bool = False
    is_subagent: bool = False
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
            session.scope, session.occurrences = "", {}
    conversation.estimated = bool(session.copied_at)
    turn = text_of(item.turn_id)
    if turn and turn.startswith(_IMPORTED_TURN) != session.is_copy:
        conversation.end_turn()
        session.is_copy = not session.is_copy
    if line.type == "session_meta" or (line.type is None and line.id and not session.has_header):
        _header(session, item, time)
    elif line.type == "turn_context" or item.type in ("task_started", "turn_started"):
        if len(turn) >= _UNIQUE_ID_CHARS and turn != session.scope:
            conversation.end_turn()
            session.scope, session.occurrences, session.in_turn = turn, {}, True
        session.folder = text_of(item.cwd) or session.folder
    elif line.ordinal is not None and line.ordinal < session.own_from:
        return
    elif item.type == "message":
        _message(conversation, session, "model", item, time)
    elif line.type == "event_msg" and (role := _SHOWN.get((item.item or item).type or "")):
        content = item.item.content if item.item else text_of(item.message)
        _message(conversation, session, "events", Item(role=role, content=content), time)
    elif item.type in _CALLS:
        given = item.arguments or item.input or item.action
        conversation.did(actions(item.name or item.type, given), None, time)
    elif item.type in ("task_complete", "turn_complete", "turn_aborted"):
        conversation.end_turn()
    elif not line.record_type:
        kind = item.type if line.type == "response_item" else line.type
        conversation.reading.strange += not (kind or "").endswith(_BOOKKEEPING)


def _header(session: Session, header: Item, time: int | None) -> None:
    thread = text_of(header.id) or session.thread
    if session.has_header:
        if thread != session.thread and not session.in_turn:  # the parent's, copied into a fork
            session.scope, session.occurrences, session.copied_at = thread, {}, time
        return
    git = header.git or Git()
    session.has_header, session.thread, session.time = True, thread, time
    session.folder = text_of(header.cwd)
    session.remote, session.branch = git.repository_url or "", git.branch or ""
    session.is_subagent = isinstance(header.source, dict) and "subagent" in header.source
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
    conversation.said(item.role, "\n\n".join(filter(str.strip, parts)), None, time)


def _typed(part: str) -> str:
    part = part.strip()
    if part.startswith(_INJECTED):
        return ""
    return part.partition(_REQUEST)[2] if part.startswith("# ") and _REQUEST in part else part
