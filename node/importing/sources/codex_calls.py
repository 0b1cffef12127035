"""Codex's tool calls, and the three ways in which it records how they ended.

A call has an output, which may only say that its process is still running; `write_stdin` calls then
fetch the rest. Some releases also write an event. Current models call one tool with a script, and
what the script did is in events, or failing those can be read from its source.
"""

import re

from msgspec import Raw

from node.importing.parsing.actions import Arguments, Input
from node.importing.parsing.conversation import Conversation, Held
from node.importing.parsing.decoding import decode_or_none, decode_raw, text_of
from node.importing.parsing.results import answer_in, field, result_of, text_in
from node.importing.parsing.steps import NOT_RUN, REFUSED, Call

SCRIPT_TOOL = "exec"
_STRING = r"""("(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|`(?:[^`\\]|\\.)*+`)"""
_IN_SCRIPT = re.compile(
    rf"""\btools\.(?:exec_command|shell\w*)\(\s*\{{[^{{}}]{{0,400}}?\b(?:cmd|command)["']?\s*:\s*{_STRING}"""
    rf"""|(?=["'`]\*\*\* Begin Patch){_STRING}""",
    re.DOTALL,
)
_ESCAPES = {"n": "\n", "t": "\t", "\n": ""}
_STATUS = re.compile(r"^(?:Process exited with code|Exit code:) (-?\d+)$", re.MULTILINE)
_RUNNING = re.compile(r"^Process running with session ID (\d+)$", re.MULTILINE)
_REFUSAL = re.compile(
    r"(?:exec command|patch) rejected by user|exec_command failed .*by user", re.S
)
_NEVER_STARTED = ("failed to parse function", "exec command rejected", "approval policy is")


def made(conversation: Conversation, tool: str, given: Input, key: str, time: int | None) -> bool:
    """Add a call, and return whether it runs commands or changes files."""
    if tool == SCRIPT_TOOL and isinstance(given, str) and not given.startswith("{"):
        conversation.held[key] = Held(given, conversation.line)
        return True
    if tool == "write_stdin" and isinstance(given, str):
        typed = decode_or_none(given, object)
        if process := conversation.pending.get(f"process/{field(typed, 'session_id')}"):
            conversation.pending[key] = process
            process.was_typed_into |= len(text_of(field(typed, "chars")).strip()) > 1
    call = conversation.call(tool, given, key or None)
    conversation.did([call], None, time)
    return bool(call.actions)


def returned(conversation: Conversation, key: str, output: Raw, time: int | None) -> None:
    if script := conversation.held.pop(key, None):
        for command, patch in _IN_SCRIPT.findall(script.text):
            text = _unquoted(command or patch)
            call = conversation.call("shell", Arguments(command=text), f"script/{text.strip()}")
            conversation.did([call], None, time, nested=True)
    elif (awaited := conversation.pending.get(key)) and not awaited.is_over:
        text = text_in(decode_raw(output))
        if awaited.questions:
            awaited.is_over = True
            answers = field(decode_or_none(text, object), "answers")
            given = answers.values() if isinstance(answers, dict) else ()
            chosen = [answer_in(field(each, "answers")) for each in given]
            # The answers come by their questions' ids, in no fixed order.
            asked = " ".join(awaited.questions)
            conversation.answered([(asked, "\n".join(chosen))], key, time)
        else:
            _ended(conversation, awaited, text)


def made_by_script(
    conversation: Conversation, command: object, changes: object, key: str, time: int | None
) -> str:
    """Add the call that an event reports, and return the key that it is awaited under."""
    for script in conversation.held.values():
        script.text = ""  # there are events, which tell what really ran
    paths = list(changes) if isinstance(changes, dict | list) else []
    tool, given = ("edit", Arguments(files=paths)) if paths else ("shell", Arguments(command))
    call = conversation.call(tool, given, key)
    source_key = f"script/{call.actions[0][1]}" if call.actions else ""
    if (known := conversation.pending.get(source_key)) and not known.is_over:
        call.is_over = True  # it outlived its script, from whose source it was already added
        return source_key
    conversation.did([call], None, time, nested=True)
    return key


def reported(
    conversation: Conversation, key: str, status: object, exit_code: object, output: Raw
) -> None:
    if not (call := conversation.pending.get(key)) or call.is_over:
        return
    if status == "declined":
        conversation.undone(call, REFUSED)
        return
    result = result_of(decode_raw(output), exit_code, status == "failed")
    result.withheld = call.was_typed_into
    conversation.ended(call, result)


def _unquoted(literal: str) -> str:
    return re.sub(r"(?s)\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), literal[1:-1])


def _ended(conversation: Conversation, call: Call, text: str) -> None:
    if _REFUSAL.match(text):
        conversation.undone(call, REFUSED)
        return
    if text.startswith(_NEVER_STARTED):
        conversation.undone(call, NOT_RUN)
        return
    if text.startswith('{"output"') and (fields := decode_or_none(text, object)):
        status = field(fields, "metadata", "exit_code")
        conversation.ended(call, result_of(field(fields, "output"), status))
        return
    header, has_output, output = text.partition("\nOutput:\n")
    if has_output and (process := _RUNNING.search(header)):
        call.output.append(output)
        conversation.pending[f"process/{process[1]}"] = call
    elif has_output and (exited := _STATUS.search(header)):
        result = result_of("".join((*call.output, output)), exited[1])
        result.withheld = call.was_typed_into
        conversation.ended(call, result)
    elif not text.startswith("write_stdin failed"):
        failed = re.match(r"aborted|\S+ (?:\w+ )?(?:failed|rejected)|execution error", text)
        conversation.ended(call, result_of(text, failed=failed))
