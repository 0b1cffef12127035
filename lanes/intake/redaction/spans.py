"""Stretches of text to remove, and the markers that take their place."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from typing import NamedTuple

MARKER_START = "[redacted:"
_MARKER = re.compile(r"\[redacted:[a-z0-9-]{1,32}\]")


class Span(NamedTuple):
    start: int
    end: int
    rule: str


def marker(rule: str) -> str:
    return f"{MARKER_START}{rule}]"


def replace(text: str, spans: Iterable[Span], start: int, end: int) -> str:
    """Return `text[start:end]` with a marker for each span. Spans are ordered and overlap it."""
    pieces: list[str] = []
    for span in spans:
        pieces += (text[start : span.start], marker(span.rule))
        start = span.end
    pieces.append(text[start:end])
    return "".join(pieces)


def without_markers(text: str) -> str:
    """Blank out the markers, so that the words in them trigger no rule."""
    return _MARKER.sub(lambda found: "\0" * len(found[0]), text)


def settle(text: str, spans: list[Span]) -> list[Span]:
    """Order the spans, join those that overlap, and leave earlier markers alone."""
    joined: list[Span] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not joined or span.start >= joined[-1].end:
            joined.append(span)
        elif span.end > joined[-1].end:
            joined[-1] = joined[-1]._replace(end=span.end)
    return list(_around_markers(text, joined)) if MARKER_START in text else joined


def _around_markers(text: str, spans: list[Span]) -> Iterator[Span]:
    markers = [found.span() for found in _MARKER.finditer(text)]
    for start, end, rule in spans:
        index = bisect_right(markers, start, key=lambda marked: marked[1])
        while index < len(markers) and markers[index][0] < end:
            if start < markers[index][0]:
                yield Span(start, markers[index][0], rule)
            start = markers[index][1]
            index += 1
        if start < end:
            yield Span(start, end, rule)
