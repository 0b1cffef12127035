"""What a tool call does and how it ended, in any agent's words."""

import json
import os
import re
from contextlib import suppress
from typing import Any

from node.client.hook.fields import Json, object_in, text_in

_EDITORS = {
    *("edit", "write", "multiedit", "notebookedit", "notebook_edit", "write_file", "replace"),
    *("create", "editor", "strreplace", "str_replace", "delete", "editfiles", "create_file"),
    *("replace_string_in_file", "multi_replace_string_in_file", "insert_edit_into_file"),
    "edit_notebook_file",
}
_PATCHERS = ("apply_patch", "patch")
_PATH_FIELDS = ("file_path", "filePath", "notebook_path", "path")
_OUTPUT_FIELDS = ("llmContent", "textResultForLlm", "output", "stdout", "stderr")
_TAIL_CHARS = 4000
_TRANSCRIPT_TAIL_BYTES = 1 << 20

# The patterns are compiled on first use, because most runs of a hook need none of them.
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)"
# These are the agents' own lines around a command's output, as opposed to the output itself.
_CODE_FIRST = r"\A(?:Error: )?(?:Exit code:? |\[Command exited with code )(-?\d+)\]?\s*"
_CODE_LAST = (
    r"(?m)^(?:Exit Code: |<[^<>\n]*with exit code |Command exited with code )(-?\d+)>?"
    r"(?:\s*^(?:Signal|Background PIDs|Process Group PGID): .*)*\s*\Z"
)
_WRAPPING = (
    r"(?s:\ACommand: .*?\nDirectory: [^\n]*\nOutput: )|\A(?:Wall time: .*\n)?Output:\s"
    r"|\nError: \(none\)\s*\Z|(?m:^\[stderr\]\n)"
)
# Claude Code puts `<tool_use_error>` before its reason for not running a call at all.
_STOPPED = (
    r"(?i)\A\W*(?:the )?(?:tool_use_error>"
    r"|user (?:doesn't want|rejected|denied|declined|cancel|aborted)"
    r"|(?:request|command|operation|tool call|tool execution) (?:was )?"
    r"(?:interrupted|cancell?ed|aborted|denied|rejected|blocked)"
    r"|(?:interrupted|cancell?ed|aborted|rejected|denied) by|permission (?:to use|for this) "
    r"|permission denied (?:because|and could not)|(?:exec command|patch) rejected)"
)
_INTERRUPTED = 130  # This is a shell's exit code after Ctrl-C.
_ERROR_LINE = (
    r"(?m)^(?:Traceback \(most recent|(?:E +)?[\w.]*(?:Error|Exception)\b[^:\n]{0,30}: "
    r"|(?i:error|fatal|panic)(?:\[\w+\])?: |(?:--- )?FAIL(?:ED)?\b|npm (?:ERR!|error) |make.*\*\*\*"
    r"|\S+ (?:- |fatal )?error(?: \w+)?: |thread '.*panicked|Segmentation fault"
    r"|[\w./-]+: .*(?:not found|No such file or directory|Permission denied)$)"
)
# What these programs print is a file's text, where an error's words prove nothing.
_VIEWER = r"\s*(cat|sed|head|tail|nl|rg|grep|jq|git (?:diff|log|show|grep|blame))\b[^;&\n]*\Z"


def command_of(tool: str, arguments: Json) -> str:
    if tool.lower() in _EDITORS or tool in _PATCHERS:
        return ""
    words = arguments.get("command")
    if isinstance(words, list):
        return " ".join(map(str, words))
    return text_in(arguments, "command", "cmd")


def files_edited_by(tool: str, arguments: Json) -> list[str]:
    if tool.lower() in _EDITORS:
        listed = (arguments.get(name) for name in ("files", "replacements"))
        edits = [arguments, *(edit for each in listed if isinstance(each, list) for edit in each)]
        names = [text_in(e, *_PATH_FIELDS) if isinstance(e, dict) else e for e in edits]
    elif tool in _PATCHERS or "apply_patch" in command_of(tool, arguments):
        script = command_of(tool, arguments) or text_in(arguments, "command", "input", "patchText")
        moved = re.match(r"""\s*cd ["']?([^"'&;\n]+?)["']? *(?:&&|;|\n)""", script)
        folder = moved[1] if moved else ""
        names = [os.path.join(folder, name.strip()) for name in re.findall(_PATCHED_FILE, script)]
    else:
        return []
    return list(dict.fromkeys(name for name in names if name and isinstance(name, str)))


def was_stopped(event: Json) -> bool:
    """Say whether the event is marked as an interrupt or a refusal."""
    result = object_in(event, "tool_response", "toolResult")
    return bool(
        event.get("is_interrupt")
        or result.get("interrupted")
        or event.get("failure_type") == "permission_denied"
        or result.get("resultType") in ("denied", "rejected")
        or object_in(result, "error").get("type") == "policy_violation"
    )


def error_of(event: Json, command: str, agent: str) -> str | None:
    """Return a finished call's error, or None if it succeeded.

    The error is empty if there is nothing to look up: the call was stopped, or failed in silence.
    """
    # Codex gives a command's own output as text, and that may happen to be JSON.
    is_text = isinstance(event.get("tool_response"), str)
    result = {} if is_text else object_in(event, "tool_response", "tool_output", "toolResult")
    reported = text_in(event, "error", "error_message") or _reported_in(result)
    output = "\n".join(filter(None, (text_in(result, name) for name in _OUTPUT_FIELDS)))
    text = (command and output) or reported or output or text_in(event, "tool_response")
    text = text.removeprefix("<untrusted_context>\n").removesuffix("\n</untrusted_context>")
    code = next((result[name] for name in ("exit_code", "exitCode") if name in result), None)
    if code is None and agent == "codex":
        code = _code_in_transcript(event)
    if command or agent == "codex":
        text, written_code = _without_status(text)
        code = written_code if code is None else code
    if code is None and command and agent == "codex":
        has_failed = _reads_as_failure(command, text)
    else:
        has_failed = bool(reported or code)
    if not has_failed:
        return None
    return "" if code == _INTERRUPTED or re.match(_STOPPED, text[:200]) else text.strip()


def _reported_in(result: Json) -> str:
    if result.get("resultType") == "failure":
        return text_in(result, "error", "textResultForLlm")
    return text_in(result, "error") or text_in(object_in(result, "error"), "message")


def _without_status(text: str) -> tuple[str, int | None]:
    """Return a command's output without the agent's lines around it, and their exit code."""
    code, tail = None, max(len(text) - _TAIL_CHARS, 0)
    if found := re.match(_CODE_FIRST, text):
        text, code = text[found.end() :], int(found[1])
    elif found := re.search(_CODE_LAST, text[tail:]):
        text, code = text[: tail + found.start()], int(found[1])
    if not code:
        return text, code
    ends = (text[:_TAIL_CHARS], text[_TAIL_CHARS:][-_TAIL_CHARS:])
    text = ("\n" if len(text) > 2 * _TAIL_CHARS else "").join(ends)
    return re.sub(_WRAPPING, "", text).removeprefix("(empty)"), code


def _code_in_transcript(event: Json) -> Any:
    """Codex leaves a command's exit code out of the event, but has just put it in its history."""
    call, path = text_in(event, "tool_use_id"), text_in(event, "transcript_path")
    with suppress(OSError, ValueError), open(path, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TRANSCRIPT_TAIL_BYTES, 0))
        for line in reversed(file.read().splitlines()):
            if call and call.encode() in line and b'"exit_code":' in line:
                payload = object_in(json.loads(line), "payload")
                return (object_in(payload, "item") or payload).get("exit_code")
    return None


def _reads_as_failure(command: str, output: str) -> bool:
    if viewer := re.match(_VIEWER, command):
        return output.startswith((f"{viewer[1]}: ", "fatal: "))
    return re.search(_ERROR_LINE, output[-_TAIL_CHARS:]) is not None
