"""The lines of a caption file, each with its time: YouTube's JSON, WebVTT and SRT."""

import html
import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec import Struct

from node.importing.parsing.decoding import decode

_TIMING = re.compile(r"\s*(?:(\d{1,4}):)?(\d\d?):(\d\d?)(?:[.,:]\d+)?\s*-->")
_MARKUP = re.compile(r"</?[a-zA-Z\d][^<>]*>|\{\\[^{}]*\}")

Cue = tuple[int, str]  # seconds from the start, and a line of text


class Segment(Struct):
    utf8: str = ""


class Event(Struct):
    tStartMs: int = 0
    segs: list[Segment] = []


class Captions(Struct):
    events: list[Event] = []


def cues(captions: str) -> Iterator[Cue]:
    return _json_cues(captions) if captions.lstrip().startswith("{") else _text_cues(captions)


def _json_cues(captions: str) -> Iterator[Cue]:
    for event in decode(captions, Captions).events:
        if text := " ".join("".join(segment.utf8 for segment in event.segs).split()):
            yield event.tStartMs // 1000, text


def _text_cues(captions: str) -> Iterator[Cue]:
    """Automatic captions roll: each cue repeats the line before."""
    start, previous = None, ""
    for line, following in pairwise([*re.split(r"\r*\n|\r", captions), ""]):
        if timing := _TIMING.match(line):
            start = int(timing[1] or 0) * 3600 + int(timing[2]) * 60 + int(timing[3])
        # A line of spaces may be part of a cue, so a number before a timing ends one too.
        elif not line or (line.strip().isdecimal() and _TIMING.match(following)):
            start = None
        elif start is not None:
            text = " ".join(html.unescape(_MARKUP.sub("", line)).split())
            if text and text != previous:
                previous = text
                yield start, text
