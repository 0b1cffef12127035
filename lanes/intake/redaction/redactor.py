"""The redactor: one pass finds every trigger word, and only those triggers' rules are run."""

from codecs import utf_32_le_encode
from collections.abc import Callable, Sequence
from functools import cache

from ahocorasick_rs import BytesAhoCorasick, Implementation

from lanes.intake.redaction.custom import CustomPattern
from lanes.intake.redaction.randomness import outline_table
from lanes.intake.redaction.rule import Found
from lanes.intake.redaction.rules import RULES
from lanes.intake.redaction.spans import MARKER_START, Span, replace, settle, without_markers

# Removing one secret can expose another, so a changed text is read again, at most this many times.
_PASSES = 8
_LONG_RUN = 14
_OUTLINE = outline_table(letter=b"a", digit=b"0")


class Redactor:
    """The built-in rules and the user's own `patterns`. Safe to share between threads."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._custom = [CustomPattern(pattern) for pattern in patterns]

    def redact(self, text: str) -> tuple[str, int]:
        """Return the text with a marker in place of each secret, and how many were removed."""
        removed = passes = 0
        while passes < _PASSES and (spans := self.find(text)):
            text = replace(text, spans, 0, len(text))
            removed += len(spans)
            passes += 1
        return text, removed

    def find(self, text: str) -> list[Span]:
        """Return the spans of the secrets, in order and not overlapping."""
        spans = _built_in(text)
        for pattern in self._custom:
            spans += pattern.find(text)
        return settle(text, spans) if spans else spans


def _built_in(text: str) -> list[Span]:
    folded = fold(without_markers(text) if MARKER_START in text else text)
    automaton, finders = _triggers()
    hits = automaton.find_matches_as_indexes(folded, True)
    # A letter then a digit is rare outside random strings, so the search for them starts there.
    outline = folded.translate(_OUTLINE)
    end = 0
    while (at := outline.find(b"a0", end)) >= 0:
        start, end = outline.rfind(b" ", end, at) + 1, outline.find(b" ", at)
        end = len(outline) if end < 0 else end
        if end - start >= _LONG_RUN:
            hits.append((-1, start, end))
    if not hits:
        return []
    found = []
    read_to: dict[int, int] = {}
    for trigger, at, _ in hits:
        number, find = finders[trigger]
        if at >= read_to.get(number, 0):
            for start, end in find(text, at):
                read_to[number] = end
                if start < end:
                    found.append((number, start, end))
    # Of two rules that find the same secret, the earlier one names it.
    return [Span(start, end, RULES[number].name) for number, start, end in sorted(found)]


def fold(text: str) -> bytearray:
    """Return one lower-case byte for each character, so that offsets carry over.

    Beyond ASCII that is the code point's low byte. A false trigger is harmless: rules read the text
    itself. The search gives up the interpreter lock for bytes but not for a bytearray, and winning
    it back from a busy thread takes a thousand times longer than the search.
    """
    if text.isascii():
        return bytearray(text.encode().lower())
    return bytearray(utf_32_le_encode(text, "surrogatepass")[0][::4].lower())


@cache
def _triggers() -> tuple[BytesAhoCorasick, list[tuple[int, Callable[[str, int], Found]]]]:
    words = [bytes(fold(word)) for rule in RULES for word in rule.triggers]
    finders = [(number, rule.find) for number, rule in enumerate(RULES) for _ in rule.triggers]
    # The one rule without triggers comes last, because long runs are reported as trigger -1.
    finders += [(number, rule.find) for number, rule in enumerate(RULES) if not rule.triggers]
    return BytesAhoCorasick(words, implementation=Implementation.DFA), finders
