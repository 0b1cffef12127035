"""Gemini CLI's tool calls, each of which holds its own result."""

import re

from lanes.intake.drafts import Result
from node.importing.parsing.conversation import Conversation
from node.importing.parsing.decoding import decode_or_none, text_of
from node.importing.parsing.results import answer_in, field, result_of
from node.importing.parsing.steps import NOT_RUN, REFUSED
from node.importing.sources.gemini_records import Call

_OUTPUT = re.compile(r"^(?:Output|Stdout): ", re.MULTILINE)
_STATUS = re.compile(r"^Exit Code: (-?\d+)$", re.MULTILINE)
_SIGNAL = re.compile(r"^Signal: (?!0$|\(none\))", re.MULTILINE)
_ADDED = re.compile(
    r"^(?:(?:Exit Code|Signal|Background PIDs|Process Group PGID): .*|</untrusted_context>"
    r"|(?:(?:Error|Stderr): )?\((?:none|empty)\))$",
    re.MULTILINE,
)


def add(conversation: Conversation, recorded: list[Call], time: int | None) -> None:
    calls = [conversation.call(each.name, each.args) for each in recorded]
    conversation.did(calls, None, time)
    for call, each in zip(calls, recorded, strict=True):
        first = each.result[0] if isinstance(each.result, list) and each.result else each.result
        response = field(first, "functionResponse", "response")
        text, error = text_of(field(response, "output")), text_of(field(response, "error"))
        if each.status == "cancelled" and not text:
            is_refusal = "denied" in error or "did not allow" in error
            conversation.undone(call, REFUSED if is_refusal else NOT_RUN)
        elif call.questions:
            answers = field(decode_or_none(text, object), "answers")
            asked = [(q, answer_in(field(answers, str(n)))) for n, q in enumerate(call.questions)]
            conversation.answered(asked, f"{conversation.context.thread}/{each.id}", time)
        elif each.status == "error":
            conversation.ended(call, result_of(error, failed=True))
        elif each.status == "success" and (result := command_result(text)):
            conversation.ended(call, result)


def command_result(text: str) -> Result | None:
    """Read what the shell tool told the model. Return None if the text is of another kind."""
    if not (start := _OUTPUT.search(text)):
        return None
    # Later releases state the exit code only when it is not zero.
    killed = _SIGNAL.search(text)
    status = (_STATUS.findall(text) or [None if killed else 0])[-1]
    return result_of(_ADDED.sub("", text[start.end() :]), status, killed)
