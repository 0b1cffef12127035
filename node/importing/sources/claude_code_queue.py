"""The prompts that a person types while Claude Code is working.

Such a prompt is queued. If it is dequeued, it comes again as a message, unless compaction gets
there first. If it is removed, the model got it in mid-turn, and only some releases record it again.
So it is held until the model answers.
"""

from node.importing.parsing.conversation import USER, Conversation, Held, text_digest
from node.importing.parsing.words import form_of, without_preambles

_KEY = "queued/"


def operate(conversation: Conversation, operation: str, text: str, time: int | None) -> None:
    waiting = [key for key, held in _queued(conversation) if held.released is None]
    if operation == "enqueue":
        prompt = without_preambles(text)
        is_notice = prompt.startswith('{"task_id"')
        if prompt and not is_notice and not (form_of(prompt) and " " not in prompt):
            key = f"{_KEY}{time or conversation.context.thread}/{text_digest(prompt)}"
            conversation.held[key] = Held(prompt, conversation.line, time)
    elif operation == "remove":  # the model is given all that is waiting at once
        for key in waiting:
            conversation.held[key].released = time or 0
    elif operation == "dequeue":
        for key in waiting[:1]:
            conversation.held[key].released, conversation.held[key].starts_turn = time or 0, True
    else:  # the person took them all back to edit them
        for key in waiting:
            del conversation.held[key]


def recorded(conversation: Conversation, text: str) -> None:
    """Drop the held prompts that a message repeats."""
    prompt = f"\n{without_preambles(text).strip()}\n"
    for key, held in _queued(conversation):
        if held.starts_turn or f"\n{held.text}\n" in prompt:
            del conversation.held[key]


def deliver(conversation: Conversation, time: int | None) -> None:
    """Add the prompts that the model had when it wrote a reply at this time."""
    for key, held in _queued(conversation):
        if held.released is not None and (time is None or time > held.released):
            del conversation.held[key]
            if draft := conversation.aside(USER, held.text, key, held.time, form_of(held.text)):
                draft.position = held.line


def _queued(conversation: Conversation) -> list[tuple[str, Held]]:
    return [(key, held) for key, held in conversation.held.items() if key.startswith(_KEY)]
