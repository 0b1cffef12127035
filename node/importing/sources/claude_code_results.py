"""How Claude Code's tool calls ended, and the person's words that arrive in their results."""

import re

from msgspec import Raw

from node.importing.parsing.conversation import Block, Conversation
from node.importing.parsing.decoding import cut, decode_raw, inside, moment, text_of
from node.importing.parsing.results import answer_in, field, result_of, text_in
from node.importing.parsing.steps import NOT_RUN, REFUSED, Call

_REFUSALS = ("The user doesn't want to proceed", "The user doesn't want to take this action")
_DENIALS = ("Permission to use", "Permission for this")
_NEVER_STARTED = (
    *_DENIALS,
    *("<tool_use_error>", "Sibling tool call", "PreToolUse", "Hook PreToolUse"),
    *("Claude requested permissions", "This command requires approval", "Working directory "),
)
_SAID = "the user said:"
_AFTER_SAID = "\n\nNote: The user's next message"
_EXIT = re.compile(r"(?:Error: )?Exit code (-?\d+)\n?")
_ADDED = re.compile(
    r"\n(?:\(Bash completed with no output\)|Shell cwd was reset to .*|</?persisted-output>"
    r"|Output too large .*|Preview \(first .*)(?=\n|$)"
)


def add(conversation: Conversation, block: Block, detail: Raw, stamp: object) -> None:
    key = text_of(block.tool_use_id)
    call = conversation.pending.get(key)
    if block.is_error:
        _failed(conversation, call, key, text_in(decode_raw(block.content)), moment(stamp))
    elif call and call.commands:
        _succeeded(conversation, call, text_in(decode_raw(block.content)), decode_raw(detail))
    elif call and call.questions:
        call.is_over = True
        conversation.answered(_answers(call, decode_raw(detail)), key, moment(stamp))
    elif call:
        call.is_over = True
    elif bytes(memoryview(block.content)[:28]) == b'"User has approved your plan':
        # The call may lack the plan, and the person may have edited it since.
        conversation.planned(text_of(field(decode_raw(detail), "plan")), moment(stamp))


def notified(conversation: Conversation, text: str) -> None:
    """End a background command, whose notice gives its exit status but not its output."""
    if text.startswith("<task-notification>") and (
        status := re.search(r"exit code (\d+)\)?$", inside(text, "summary"))
    ):
        call = conversation.pending.get(inside(text, "tool-use-id"))
        conversation.ended(call, result_of("", status[1]))


def _failed(
    conversation: Conversation, call: Call | None, key: str, text: str, time: int | None
) -> None:
    text = cut(text, "system-reminder")
    if text.startswith(_REFUSALS) or (text.startswith(_DENIALS) and _SAID in text):
        conversation.undone(call, REFUSED)
        conversation.corrected(text.partition(_SAID)[2].partition(_AFTER_SAID)[0], key, time)
    elif text.startswith(_NEVER_STARTED):
        conversation.undone(call, NOT_RUN)
    elif status := _EXIT.match(text):
        conversation.ended(call, result_of(_output(text[status.end() :]), status[1]))
    else:
        conversation.ended(call, result_of(text, failed=True))


def _succeeded(conversation: Conversation, call: Call, text: str, detail: object) -> None:
    if field(detail, "backgroundTaskId") or text.startswith("Command running in background"):
        return
    # Claude Code reports no error when `grep` finds nothing, though the status is not zero.
    interrupted = field(detail, "interrupted")
    status = None if interrupted or field(detail, "returnCodeInterpretation") else 0
    output = _output(cut(text, "system-reminder"))
    conversation.ended(call, result_of(output, status, interrupted))


def _output(text: str) -> str:
    return _ADDED.sub("", f"\n{text}")


def _answers(call: Call, detail: object) -> list[tuple[str, str]]:
    pairs = []
    for question in call.questions:
        chosen = answer_in(field(detail, "answers", question))
        notes = text_of(field(detail, "annotations", question, "notes"))
        pairs.append((question, f"{chosen}\n{notes}".strip()))
    return pairs
