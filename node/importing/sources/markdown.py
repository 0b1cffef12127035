"""Markdown files, a shard for each section, and the memory notes that agents keep in them."""

import re
from collections.abc import Iterator

from lanes.intake.drafts import Draft
from lanes.intake.redaction.parts import drop_private
from node.common.times import parse_time
from node.importing.parsing.conversation import ASSISTANT, Context, Conversation, without_recall
from node.importing.parsing.decoding import read_text
from node.importing.parsing.reading import Reading
from protocol.errors import InvalidInput

_HEADING = re.compile(r" {0,3}#{1,6}[ \t]")
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})(.*)", re.DOTALL)
_FRONT_MATTER = re.compile(r"--- *\n.*?\n--- *\n", re.DOTALL)
_DATE = re.compile(r"""^(?:date|created): *["']?(\d{4}-\d\d-\d\d[^"'\n]*)""", re.MULTILINE)


class Fences:
    """Tracks whether lines, given in order, lie inside a code fence."""

    def __init__(self) -> None:
        self.open = ""

    def within(self, line: str) -> bool:
        was_open = self.open
        if match := _FENCE.match(line):
            if not was_open and "`" not in match[2]:
                self.open = match[1]
            elif was_open and match[1].startswith(was_open) and not match[2].strip():
                self.open = ""
        return bool(was_open or self.open)


def read(reading: Reading) -> list[Draft]:
    return _drafts(reading, str(reading.path.parent), "")


def read_notes(reading: Reading, folder: str) -> Iterator[Draft]:
    return reading.unseen(_drafts(reading, folder, ASSISTANT))


def _drafts(reading: Reading, folder: str, role: str) -> list[Draft]:
    # A private span may cross a heading, so it has to go before the text is divided.
    text = without_recall(drop_private(read_text(reading.path))).lstrip("\n")
    project = reading.locate(folder, "")
    name = reading.path.name
    owner = project.name if project and project.name else "notes"
    conversation = Conversation(reading, Context(f"{owner}/{name}", folder, scope=name))
    front_matter = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    time = _stated_time(front_matter)
    for section in _sections(front_matter, text[len(front_matter) :]):
        conversation.said(role, section, None, time)
    return conversation.drafts


def _sections(front_matter: str, text: str) -> Iterator[str]:
    """Front matter, and a heading with nothing under it, join the section that follows."""
    fences, lines, has_prose = Fences(), front_matter.splitlines(), False
    for line in text.split("\n"):
        is_heading = not fences.within(line) and bool(_HEADING.match(line))
        if is_heading and has_prose:
            yield "\n".join(lines)
            lines, has_prose = [], False
        lines.append(line)
        has_prose = has_prose or (not is_heading and bool(line.strip()))
    yield "\n".join(lines)


def _stated_time(front_matter: str) -> int | None:
    date = _DATE.search(front_matter)
    try:
        return parse_time(date[1]) if date else None
    except InvalidInput:
        return None
