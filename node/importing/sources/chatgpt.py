"""One conversation of a ChatGPT export."""

import re
from typing import Any

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import moment, text_of
from node.importing.parsing.reading import Reading

_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue20f]|【[^【】†]*†[^【】]*】")
_ENTITY = re.compile('\ue200entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)"[^\ue200\ue201]*\ue201')


class Author(Struct):
    role: str | None = None


class Content(Struct):
    content_type: str | None = None
    parts: list[Any] | None = None


class Metadata(Struct):
    is_visually_hidden_from_conversation: bool | None = None


class Message(Struct):
    author: Author
    id: str | None = None
    content: Content | None = None
    create_time: float | None = None
    recipient: str | None = None
    metadata: Metadata | None = None


class Node(Struct):
    parent: str | None = None
    message: Message | None = None


class Chat(Struct):
    mapping: dict[str, Node]
    conversation_id: str | None = None
    id: str | None = None
    create_time: float | None = None
    current_node: str | None = None
    title: object = None


def read(reading: Reading, item: str) -> list[Draft]:
    if not (chat := reading.decode(item, Chat)):
        return []
    context = Context(chat.conversation_id or chat.id or "", time=moment(chat.create_time))
    conversation = Conversation(reading, context)
    for message in _kept_branch(chat):
        content, role = message.content or Content(), message.author.role
        hidden = message.metadata and message.metadata.is_visually_hidden_from_conversation
        is_text = content.content_type in ("text", "multimodal_text")
        if (
            role in (USER, ASSISTANT)
            and is_text
            and message.recipient in ("all", None)
            and not hidden
        ):
            text = "\n\n".join(filter(None, map(_text, content.parts or ())))
            text = _CITATION.sub("", _ENTITY.sub(r"\1", text))
            conversation.said(role, text, message.id, moment(message.create_time))
    return conversation.with_title(chat.title)


def _kept_branch(chat: Chat) -> list[Message]:
    """The messages that lead to the current one. The rest are discarded edits and retries."""
    nodes, messages = dict(chat.mapping), []
    key = chat.current_node if chat.current_node in nodes else next(reversed(nodes), None)
    while key and (node := nodes.pop(key, None)):
        if node.message:
            messages.append(node.message)
        key = node.parent
    return messages[::-1]


def _text(part: object) -> str:
    """Parts that are objects point to images, or hold the words of a voice chat."""
    return text_of(part.get("text") if isinstance(part, dict) else part)
