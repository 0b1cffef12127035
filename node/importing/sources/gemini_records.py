"""What Gemini CLI writes, and the words that were said in it."""

import re

from msgspec import Struct, field

from node.importing.parsing.actions import Input
from node.importing.parsing.conversation import ASSISTANT, USER
from node.importing.parsing.decoding import cut, cut_between

ROLES = {"user": USER, "gemini": ASSISTANT, "model": ASSISTANT}
_INJECTED = (
    "<session_context>",
    "<hook_context>",
    "<system_note",
    "<scratchpad>",
    "<state_snapshot>",
    "This is the Gemini CLI. We are setting up",
)
_AUTOMATIC = ("Please continue.", "System: Please continue.", "?")
_CANNED_REPLIES = ("Got it. Thanks for the additional context", "Got it. Thanks for the context")
_COMMAND = re.compile(r"[/?][\w:-]+(?:\s|$)")  # but not a prompt that opens with a path
_FILES = ("--- Content from referenced files ---", "--- End of content ---")


class Call(Struct):
    name: str | None = None
    args: Input = None
    id: object = None
    status: object = None
    result: object = None


class Part(Struct):
    text: str | None = None
    thought: object = None


Parts = str | Part | list[Part | str] | None


class Message(Struct):
    id: str | None = None
    type: str | None = None
    role: str | None = None
    timestamp: str | float | None = None
    content: Parts = None
    parts: Parts = None
    displayContent: Parts = None
    toolCalls: list[Call] | None = None


class Chat(Message):
    """A whole session, or one line of its log."""

    sessionId: str | None = None
    projectHash: str | None = None
    startTime: str | None = None
    kind: str | None = None
    summary: object = None
    rewound_to: object = field(default=None, name="$rewindTo")
    messages: list[Message] | None = None
    history: list[Message] | None = None
    change: "Chat | None" = field(default=None, name="$set")


class Prompt(Struct):
    sessionId: str = ""
    timestamp: str | None = None
    message: str = ""


def words(message: Message) -> str:
    content = message.displayContent or message.content or message.parts
    parts = content if isinstance(content, list) else [content or ""]
    texts = [p if isinstance(p, str) else "" if p.thought else p.text or "" for p in parts]
    if USER not in (message.type, message.role):
        text = "".join(texts).strip()
        return "" if text.startswith(_CANNED_REPLIES) else text
    text = cut(cut_between("\n".join(texts), *_FILES), "hook_context", "session_context")
    text = text.partition(_FILES[0])[0].strip()
    return "" if text.startswith(_INJECTED) or text in _AUTOMATIC or _COMMAND.match(text) else text


def typed(prompt: Prompt) -> str:
    return words(Message(type=USER, content=prompt.message))
