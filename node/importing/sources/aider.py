"""Aider's `.aider.chat.history.md`, in which nothing is escaped."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from lanes.intake.drafts import Draft
from lanes.intake.facts import Commit
from node.common.times import parse_time
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import read_text
from node.importing.parsing.reading import Reading
from node.importing.parsing.steps import Call
from node.importing.sources.markdown import Fences
from protocol.errors import InvalidInput

OPENING = "# aider chat started at "
_SESSION = re.compile(rf"^{OPENING}(\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t]*$", re.MULTILINE)
_COMMAND = re.compile(r"/([a-z-]+)(?:\s+|$)")
_COMMITTED = re.compile(r"Commit ([0-9a-f]{7,40}) (.+)")
_QUESTIONS = ("ask", "code", "architect", "help", "context")
_OUTPUT = "output"


def read(reading: Reading) -> Iterator[Draft]:
    before, *pieces = _SESSION.split(read_text(reading.path))
    if before.strip():
        reading.problem(f'text that follows no "{OPENING}DATE TIME" line is left out', 1)
    reading.strange += not pieces
    for started, text in zip(pieces[::2], pieces[1::2], strict=True):
        thread = f"aider {started}"
        context = Context(thread, str(reading.path.parent), time=_local_time(started))
        conversation = Conversation(reading, context)
        for who, run in groupby(_lines(text), key=lambda line: line[0]):
            lines = [line for _, line in run]
            if who == USER:
                conversation.said(USER, _typed("\n".join(lines)), None, None, "", _once)
            elif who == ASSISTANT:
                conversation.said(ASSISTANT, _spoken("\n".join(lines)), None, None)
            else:
                _output(conversation, lines)
        conversation.end_turn()
        yield from conversation.drafts


def _lines(session: str) -> Iterator[tuple[str, str]]:
    """Yield each line with its author. Aider ends its own lines with two spaces, unless trimmed."""
    padded = "  \n" in session
    fences, who, in_output = Fences(), _OUTPUT, False
    for line, following in pairwise([*session.split("\n"), ""]):
        ends_marker = line.endswith("  ") if padded else not fences.open
        if in_output:  # only the first line of a long output is marked, and only its last padded
            is_last = ends_marker and bool(line.strip()) and following[:2] in ("", "> ")
            in_output = not is_last and not (
                following.startswith("#### ") and following.endswith("  ")
            )
        elif ends_marker and line.rstrip().partition(" ")[0] in ("####", ">"):
            fences, who = Fences(), USER if line.startswith("#") else _OUTPUT
            yield who, line.rstrip().partition(" ")[2]
        elif line.startswith("> ") and who != ASSISTANT:
            who, in_output = _OUTPUT, True
            yield who, ""
        elif who == ASSISTANT or line.strip():
            fences.within(line)
            who = ASSISTANT
            yield who, line


def _typed(text: str) -> str:
    """Consecutive lines are one message, except that a command is a line by itself."""
    kept = []
    for line in text.split("\n"):
        command = _COMMAND.match(line)
        if command and command[1] in _QUESTIONS:
            kept.append(line[command.end() :])
        elif not command and line != "<blank>":
            kept.append(line)
    return "\n".join(kept)


def _spoken(text: str) -> str:
    before, thinking, rest = text.partition("<thinking-content-")
    return before + rest.partition("</thinking-content-")[2].partition(">")[2] if thinking else text


def _once(prompt: str) -> str:
    """Aider logs `/code TEXT`, and then `TEXT` again as it runs the command."""
    lines = prompt.split("\n")
    half = len(lines) // 2
    return "\n".join(lines[:half]) if lines[:half] == lines[half:] else prompt


def _output(conversation: Conversation, lines: list[str]) -> None:
    calls: list[Call] = []
    for line in lines:
        if (path := line.removeprefix("Applied edit to ")) != line:
            calls.append(conversation.call("edit", Arguments(path=path)))
        elif (command := line.removeprefix("Running ")) != line:
            calls.append(conversation.call("shell", Arguments(command=command)))
    conversation.did(calls, None, None)
    if step := conversation.step:
        step.commits += [Commit(m[1], m[2]) for m in map(_COMMITTED.fullmatch, lines) if m]
        step.update_draft()


def _local_time(started: str) -> int | None:
    try:
        return parse_time(started)
    except InvalidInput:
        return None
