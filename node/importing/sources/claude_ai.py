"""One conversation of a Claude.ai export."""

from msgspec import Struct

from lanes.intake.drafts import Draft
from node.importing.parsing.conversation import ASSISTANT, USER, Block, Context, Conversation
from node.importing.parsing.decoding import cut, moment, text_of
from node.importing.parsing.reading import Reading

_ROLES = {"human": USER, "assistant": ASSISTANT}


class Message(Struct):
    sender: str = ""
    uuid: str | None = None
    created_at: str | None = None
    text: str | None = None
    content: list[Block] | None = None


class Chat(Struct):
    chat_messages: list[Message]
    uuid: str = ""
    name: object = None
    created_at: str | None = None


def read(reading: Reading, item: str) -> list[Draft]:
    if not (chat := reading.decode(item, Chat)):
        return []
    conversation = Conversation(reading, Context(chat.uuid, time=moment(chat.created_at)))
    for message in chat.chat_messages:
        blocks = [text_of(block.text) for block in message.content or () if block.type == "text"]
        text = cut("\n\n".join(filter(str.strip, blocks)) or message.text or "", "antThinking")
        if role := _ROLES.get(message.sender):
            conversation.said(role, text, message.uuid, moment(message.created_at))
        else:
            reading.strange += 1
    return conversation.with_title(chat.name)
