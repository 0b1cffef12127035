"""Aider's `.aider.chat.history.md`, in which nothing is escaped."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from lanes.intake.drafts import Draft
from lanes.intake.facts import Commit
from node.common.times import parse_time
from node.importing.parsing.actions import Arguments
from node.importing.parsing.conversation import ASSISTANT, USER, Context, Conversation
from node.importing.parsing.decoding import as_text
from node.importing.parsing.following import GrowingFile
from node.importing.parsing.reading import Reading, Seen
from node.importing.parsing.resuming import Replay
from node.importing.parsing.steps import Call
from node.importing.sources.markdown import Fences
from protocol.errors import InvalidInput

FILE = ".aider.chat.history.md"
OPENING = "# aider chat started at "
_SESSION = re.compile(rf"^{OPENING}(\d{{4}}-\d\d-\d\d \d\d:\d\d:\d\d)[ \t]*$", re.MULTILINE)
_COMMAND = re.compile(r"/([a-z-]+)(?:\s+|$)")
_COMMITTED = re.compile(r"Commit ([0-9a-f]{7,40}) (.+)")
_QUESTIONS = ("ask", "code", "architect", "help", "context")
_OUTPUT = "output"
_PADDING = "  \n"


class _Line(NamedTuple):
    author: str
    number: int
    text: str


def read(reading: Reading) -> Iterator[Draft]:
    file = GrowingFile(reading)
    data, start = file.rest(), file.start[0]
    offsets = list(accumulate(map(len, data.splitlines(keepends=True)), initial=start))
    before, *pieces = _SESSION.split(as_text(data))
    context, number = Context(folder=str(reading.path.parent)), before.count("\n")
    if file.seen.checkpoint:
        yield from _session(Replay(reading, file.seen, context), before, offsets, 0)
    else:
        if before.strip():
            reading.problem(f'text that follows no "{OPENING}DATE TIME" line is left out', 1)
        reading.strange += not pieces
    for started, text in zip(pieces[::2], pieces[1::2], strict=True):
        file.progress.seen = Seen()
        session = replace(context, thread=f"aider {started}", time=_local_time(started))
        replay = Replay(reading, file.seen, session)
        # The text opens with the end of the session's first line.
        replay.begin((offsets[number + 1], 1) if text else None)
        yield from _session(replay, text, offsets, number)
        number += text.count("\n")
    file.save()


def _session(replay: Replay[Context], text: str, offsets: list[int], first: int) -> list[Draft]:
    """`offsets` says where each line starts, and the text starts in the line numbered `first`."""
    conversation, is_padded = replay.conversation, _PADDING in text
    for who, run in groupby(_lines(text), key=lambda line: line.author):
        lines = list(run)
        words = [line.text for line in lines]
        # A padded prompt shows how to read the rest, once a later line shows that it is whole.
        number = first + lines[0].number
        can_resume = who == USER and is_padded and first + lines[-1].number + 3 < len(offsets)
        replay.begin((offsets[number], 1) if can_resume else None)
        if who == USER:
            conversation.said(USER, _typed("\n".join(words)), None, None, "", _once)
        elif who == ASSISTANT:
            conversation.said(ASSISTANT, _spoken("\n".join(words)), None, None)
        else:
            _output(conversation, words)
    replay.begin(None)
    conversation.end_turn()
    return replay.finish()


def _lines(session: str) -> Iterator[_Line]:
    """Yield each line with its author. Aider ends its own lines with two spaces, unless trimmed."""
    padded = _PADDING in session
    fences, who, in_output = Fences(), _OUTPUT, False
    for number, (line, following) in enumerate(pairwise([*session.split("\n"), ""])):
        ends_marker = line.endswith("  ") if padded else not fences.open
        if in_output:  # only the first line of a long output is marked, and only its last padded
            is_last = ends_marker and bool(line.strip()) and following[:2] in ("", "> ")
            in_output = not is_last and not (
                following.startswith("#### ") and following.endswith("  ")
            )
        elif ends_marker and line.rstrip().partition(" ")[0] in ("####", ">"):
            fences, who = Fences(), USER if line.startswith("#") else _OUTPUT
            yield _Line(who, number, line.rstrip().partition(" ")[2])
        elif line.startswith("> ") and who != ASSISTANT:
            who, in_output = _OUTPUT, True
            yield _Line(who, number, "")
        elif who == ASSISTANT or line.strip():
            fences.within(line)
            who = ASSISTANT
            yield _Line(who, number, line)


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
