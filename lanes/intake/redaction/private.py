"""Finds the spans that a writer marked with `<private>` tags.

The same characters also occur in code, as in `PKey<Private>`, so these rules tell the two apart:

- An opening tag that is joined to a name, or stands in inline or fenced code, is doubtful. It is
  text, unless a closing tag outside code has no other opening tag to pair with.
- Any other opening tag starts a span, which ends at its closing tag. Spans nest.
- A closing tag in code does not end a span, though the text up to it is private.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate

from lanes.intake.redaction.spans import marker

PRIVATE_MARKER = marker("private")

Range = tuple[int, int]

_TAG = re.compile("<(/?)(?ai:private)>")
# Only ASCII counts as a name, because Chinese and Japanese put no space before a real tag.
_AFTER_NAME = re.compile(r"(?<=\w)|(?<=\w::)", re.ASCII)
_FENCE = re.compile(r"^[ \t>]*+(?:(?:[-*+]|\d+\.) +)?(`{3,}+|~{3,}+)([^`\n]*)$", re.MULTILINE)
_BACKTICKS_OR_NEWLINE = re.compile(r"(?<![\\`])`+|\n")


class Remainder:
    """A text without some of its spans, and the conversion of offsets between the two texts."""

    def __init__(self, original: str, spans: list[Range]) -> None:
        self._spans = spans
        edges = [0, *(edge for span in spans for edge in span), len(original)]
        self.pieces = [original[a:b] for a, b in zip(edges[::2], edges[1::2], strict=True)]
        self.text = "".join(self.pieces)
        self._gaps = list(accumulate(map(len, self.pieces[:-1])))

    def spans_up_to(self, offset: int) -> int:
        """Count the spans that were removed at or before this offset of the remainder."""
        return bisect_right(self._gaps, offset)

    def to_original(self, offset: int) -> int:
        """Convert an offset of the remainder. One at a gap becomes the start of that span."""
        last = bisect_left(self._gaps, offset) - 1
        return offset if last < 0 else self._spans[last][1] + offset - self._gaps[last]

    def from_original(self, offset: int) -> int:
        last = bisect_right(self._spans, offset, key=lambda span: span[0]) - 1
        return offset if last < 0 else self._gaps[last] + max(0, offset - self._spans[last][1])


def private_spans(text: str, unclosed: bool) -> list[Range]:
    """Return the spans in order. If `unclosed`, one with no closing tag runs to the text's end."""
    if "<" not in text or not _TAG.search(text):
        return []
    code = _merged([*_fenced_code(text), *_inline_code(text)])
    spans: list[Range] = []
    certain: list[int] = []
    doubtful: list[int] = []
    for tag in _TAG.finditer(text):
        at = tag.start()
        before = bisect_right(code, at, key=lambda span: span[0])
        in_code = before > 0 and at < code[before - 1][1]
        if not tag[1]:
            (doubtful if in_code or _AFTER_NAME.match(text, at) else certain).append(at)
        elif certain:
            spans.append((certain[-1] if in_code else certain.pop(), tag.end()))
        elif doubtful and not in_code:
            spans.append((doubtful.pop(), tag.end()))
    if certain and unclosed:
        spans.append((certain[0], len(text)))
    return _merged(spans)


def without_private(text: str) -> str:
    """Put a marker in place of each span of a text that is never cut into parts."""
    spans = private_spans(text, unclosed=True)
    return PRIVATE_MARKER.join(Remainder(text, spans).pieces) if spans else text


def spans_for_identity(text: str) -> list[Range]:
    """Return the spans as memlane 0.1.0 found them, taking every tag at face value.

    Stored shard ids depend on the text outside these spans, so this must never change.
    """
    spans = []
    start = depth = 0
    for tag in _TAG.finditer(text) if "<" in text else ():
        if not tag[1]:
            start = start if depth else tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                spans.append((start, tag.end()))
    return [*spans, (start, len(text))] if depth else spans


def _fenced_code(text: str) -> Iterator[Range]:
    """A fence that is never closed is not code, or it would switch off every later tag."""
    opening = None
    for fence in _FENCE.finditer(text):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            yield opening.start(), fence.end()
            opening = None


def _inline_code(text: str) -> Iterator[Range]:
    """Pair equal runs of backticks within a line. One inside a word is taken for an apostrophe."""
    waiting: dict[str, int] = {}
    for run in _BACKTICKS_OR_NEWLINE.finditer(text):
        if run[0] == "\n":
            waiting.clear()
        elif run[0] in waiting:
            start = waiting[run[0]]
            yield start, run.end()
            while waiting.popitem()[1] != start:
                pass  # runs that were opened inside this code are part of its text
        elif not _AFTER_NAME.match(text, run.start()):
            waiting[run[0]] = run.start()


def _merged(spans: list[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
