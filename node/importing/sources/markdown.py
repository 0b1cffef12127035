"""Markdown files, a shard for each section, and the memory notes that agents keep in them."""

import re
from collections.abc import Iterator
from itertools import pairwise

from lanes.intake.drafts import Draft
from lanes.intake.redaction.private import (
    PRIVATE_MARKER,
    Remainder,
    private_spans,
    spans_for_identity,
)
from node.importing.parsing.conversation import ASSISTANT, Context, Conversation
from node.importing.parsing.decoding import read_text
from node.importing.parsing.fields import event_time, plain_name, strictest
from node.importing.parsing.reading import Reading
from node.importing.parsing.words import without_recall
from protocol.errors import InvalidInput

_HEADING = re.compile(r" {0,3}#{1,6}[ \t]")
_FENCE = re.compile(r"[ \t]*(`{3,}|~{3,})(.*)", re.DOTALL)
_FRONT_MATTER = re.compile(r"\n*+--- *\n.*?\n--- *\n", re.DOTALL)
_FIELD = re.compile(r"""^["']?(\w[\w -]{0,40}+)["']?:(.*)""", re.MULTILINE)
_YAML_WORDS = {"true": True, "false": False}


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
    text = without_recall(read_text(reading.path)).lstrip("\n")
    project = reading.locate(folder, "")
    name = reading.path.name
    owner = project.name if project and project.name else "notes"
    conversation = Conversation(reading, Context(f"{owner}/{name}", folder, scope=name))
    # A heading inside a closed private span starts no section. The spans themselves, and unclosed
    # ones, are removed later from each section as from any message.
    visible = Remainder(text, private_spans(text, unclosed=False))
    stated = _front_matter_fields(visible.text)
    sensitivity, time = strictest(stated), _stated_time(reading, dict(stated))
    stored = _sections(Remainder(text, spans_for_identity(text)))
    for start, end in pairwise([*_sections(visible), len(text)]):
        section = text[start:end]
        # What is private stays out of the text that identifies a section.
        known_by = stored.get(start) or Remainder(section, private_spans(section, True)).text
        conversation.said(role, section, None, time, known_by.strip() or PRIVATE_MARKER)
    for draft in conversation.drafts:
        draft.sensitivity = sensitivity
    return conversation.drafts


def _sections(remainder: Remainder) -> dict[int, str]:
    """Return each section's text, by the offset at which it starts in the original file.

    Front matter, and a heading with nothing under it, join the section that follows.
    """
    text = remainder.text
    at = match.end() if (match := _FRONT_MATTER.match(text)) else 0
    fences, starts, has_prose = Fences(), [0], False
    for line in text[at:].split("\n"):
        is_heading = not fences.within(line) and bool(_HEADING.match(line))
        if is_heading and has_prose:
            starts.append(at)
            has_prose = False
        has_prose = has_prose or (not is_heading and bool(line.strip()))
        at += len(line) + 1
    return {remainder.to_original(a): text[a:b] for a, b in pairwise([*starts, len(text)])}


def _front_matter_fields(text: str) -> list[tuple[str, object]]:
    front_matter = match[0] if (match := _FRONT_MATTER.match(text)) else ""
    fields = _FIELD.findall(front_matter)
    values = ((key, value.partition(" #")[0].strip(" \t\"'")) for key, value in fields)
    return [
        (plain_name(key), _YAML_WORDS.get(value.lower(), value))
        for key, value in values
        if value not in ("", "null", "~")
    ]


def _stated_time(reading: Reading, fields: dict[str, object]) -> int | None:
    try:
        return event_time(fields)
    except InvalidInput as error:
        reading.warn(f"{reading.path}: {error}. It is dated by the file's last change instead")
        return None
