"""Tool calls as short lines: the commands that were run and the files that were touched."""

import re
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import Any

from msgspec import Struct

from lanes.intake.redaction.private import without_private
from node.importing.parsing.decoding import decode_or_none, text_of

LINE_CHARS = 400

_PATCHED = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.MULTILINE)
_RUNS_MEMLANE = re.compile(r"""(?:^|[\s;&|(/\\"'`])memlane(?:\.exe)?["']?[ \t]+[a-z-]""")
_ASKS = re.compile(r"(?i)ask_?(?:user|followup)?_?(?:questions?)?|question|request_user_input")
_VERBS = (
    ("Edited", re.compile("edit|write|patch|replace|create|delete|insert")),
    ("Read", re.compile("read|view")),
    ("Ran", re.compile("bash|shell|exec|terminal|command")),
)


class Arguments(Struct, gc=False):
    """Every tool's names for a command, a file, a plan or a question. The rest is never decoded."""

    command: Any = None
    cmd: Any = None
    commands: Any = None
    input: Any = None
    patch: Any = None
    patchText: Any = None
    file_path: Any = None
    filePath: Any = None
    path: Any = None
    absolute_path: Any = None
    notebook_path: Any = None
    target_file: Any = None
    targetFile: Any = None
    relativeWorkspacePath: Any = None
    files: Any = None
    plan: Any = None
    question: Any = None
    questions: Any = None


Input = Arguments | str | list[Any] | None
Action = tuple[str, str]  # a verb, and its command or path


def actions(tool: str | None, given: Input) -> list[Action]:
    """Return what one tool call did. Searches, plans and memlane's own tools are left out."""
    verb = _verb(tool or "")
    if verb and isinstance(given, str):
        given = decode_or_none(given, Arguments) or Arguments(patch=given)
    if not verb or not isinstance(given, Arguments):
        return []
    if verb == "Ran":
        commands = given.commands if isinstance(given.commands, list) else [given.commands]
        scripts = map(_script, (given.command, given.cmd, *commands))
        return [action for script in scripts for action in _ran(script)]
    if patched := _patched(text_of(given.patch or given.patchText or given.input)):
        return patched
    files = given.files if isinstance(given.files, list) else []
    paths = [file.get("path") if isinstance(file, dict) else file for file in files] or [
        given.file_path
        or given.filePath
        or given.path
        or given.absolute_path
        or given.notebook_path
        or given.target_file
        or given.targetFile
        or given.relativeWorkspacePath
    ]
    verb = "Read" if given.command == "view" else verb
    return [(verb, path) for path in map(text_of, paths) if path]


def questions(tool: str | None, given: Input) -> list[str]:
    """Return what a call asks the person, if its tool is one for asking."""
    if not tool or not _ASKS.fullmatch(tool):
        return []
    given = decode_or_none(given, Arguments) if isinstance(given, str) else given
    if not isinstance(given, Arguments):
        return []
    asked = given.questions if isinstance(given.questions, list) else [given.question]
    return [text_of(each.get("question") if isinstance(each, dict) else each) for each in asked]


def action_line(action: Action, folder: str) -> str:
    verb, text = action
    if verb != "Ran" and folder and text.startswith((f"{folder}/", f"{folder}\\")):
        text = text[len(folder) + 1 :]
    if len(text) > LINE_CHARS:
        text = without_private(text)  # the cut could take a span's closing tag
    if len(text) > LINE_CHARS:
        # Cut between lines or words, because the redactor would not recognise half a credential.
        head = text[:LINE_CHARS]
        text = f"{head.rpartition(chr(10))[0] or head.rpartition(' ')[0]} …"
    return f"{verb}: {text}"


def line_size(action: Action) -> int:
    """Return the longest that the action's line can be, whatever the working directory is."""
    verb, text = action
    return len(verb) + min(len(text), LINE_CHARS) + len(":  …\n")


def action_name(action: Action) -> str:
    """Name an action in the same way whether the tool recorded an absolute or a relative path."""
    verb, text = action
    return f"{verb}: {text if verb == 'Ran' else PureWindowsPath(text).name}"


@lru_cache(maxsize=1024)
def _verb(tool: str) -> str:
    name = tool.lower()
    if "memlane" in name:
        return ""
    return next((verb for verb, pattern in _VERBS if pattern.search(name)), "")


def _script(command: object) -> str:
    if not isinstance(command, list):
        return text_of(command).strip()
    words = [text_of(word) for word in command]
    wrapped = len(words) == 3 and words[1].lower() in ("-c", "-lc", "-command", "/c")
    return (words[2] if wrapped else " ".join(words)).strip()


def _ran(script: str) -> list[Action]:
    if not script or ("memlane" in script and _RUNS_MEMLANE.search(script)):
        return []
    return _patched(script) or [("Ran", script)]


def _patched(patch: str) -> list[Action]:
    paths = _PATCHED.findall(patch) if "*** Begin Patch" in patch else []
    return [("Edited", path.strip()) for path in paths]
