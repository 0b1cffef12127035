"""A short, redacted part of a command's output."""

import re

from lanes.intake.redaction import Redactor
from node.common.framing import inert

_COLOURS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_CUT_WORD = re.compile(r"\S{1,200}\Z")
_GAP = "\n[…]\n"
_LINE_CHARS = 240


def excerpt(output: bytes, is_whole: bool, find: str, room: int, redactor: Redactor) -> str:
    """Redaction comes before any cut, which could leave half a credential unrecognised."""
    text = _COLOURS.sub("", output.decode(errors="replace")).replace("\r\n", "\n")
    text = redactor.redact(text.replace("\r", "\n"))[0]
    if not is_whole:
        text = text[:-200] + _CUT_WORD.sub("", text[-200:])
    text = text.strip("\n")
    if len(text) > room:
        found = _lines_holding(text, find)[: room * 2 // 3] if find else ""
        ends = room - len(found) - 2 * len(_GAP)
        text = _GAP.join(filter(None, [text[: ends // 3], found, text[-(ends * 2 // 3) :]]))
    return inert(text)[:room]


def _lines_holding(text: str, words: str) -> str:
    pattern, found = re.compile(re.escape(words), re.IGNORECASE), []
    for number, line in enumerate(text.split("\n"), 1):
        if match := pattern.search(line):
            start = max(match.start() - _LINE_CHARS // 2, 0)
            found.append(f"{number}: {line[start : start + _LINE_CHARS]}")
            if len(found) == 200:
                break
    return "\n".join(found)
