"""Where a long imported message is cut into parts.

The cuts are frozen. A part's number is in its shard's id, so if a cut moved, text that was
forgotten in one part would come back in the next.
"""

from itertools import pairwise
from typing import NamedTuple

from lanes.intake.redaction.private import (
    PRIVATE_MARKER,
    Range,
    Remainder,
    spans_for_identity,
)

PART_CHARS = 4000
SHORTEST_PART = 2000
_LONGEST_STRETCHED_PART = 64_000
_BOUNDARIES = ("\n\n", "\n", " ")


class Part(NamedTuple):
    end: int  # an offset in the text with markers
    length: int  # without the markers
    private: int  # how many markers it holds


def split(message: str, private: list[Range]) -> tuple[str, list[Part]]:
    """Replace each private span with a marker, and return that text and its parts.

    Markers take no room when the cuts are chosen.
    """
    kept = Remainder(message, private)
    parts, start, earlier = [], 0, 0
    for end in _stable_ends(kept, Remainder(message, spans_for_identity(message))):
        markers = kept.spans_up_to(end)
        parts.append(Part(end + markers * len(PRIVATE_MARKER), end - start, markers - earlier))
        start, earlier = end, markers
    return PRIVATE_MARKER.join(kept.pieces), parts


def part_ends(text: str, start: int = 0) -> list[int]:
    """Where each part ends. A cut depends only on the 4,000 characters after the last one."""
    ends = []
    while len(text) - start > PART_CHARS:
        start = _cut(text, start)
        ends.append(start)
    return [*ends, len(text)]


def _stable_ends(kept: Remainder, stored: Remainder) -> list[int]:
    """Cut `kept` so that every word of `stored`, the text that 0.1.0 kept, stays in its part."""
    *ends, stored_end = (kept.from_original(stored.to_original(e)) for e in part_ends(stored.text))
    rest = part_ends(kept.text, ends[-1] if ends else 0)
    ends += rest if rest[0] >= stored_end else [stored_end, *part_ends(kept.text, stored_end)]
    longest = max(end - start for start, end in pairwise([0, *ends]))
    return ends if longest <= _LONGEST_STRETCHED_PART else part_ends(kept.text)


def _cut(text: str, start: int) -> int:
    for boundary in _BOUNDARIES:
        at = text.rfind(boundary, start + SHORTEST_PART, start + PART_CHARS)
        if at >= 0:
            return at + len(boundary)
    return start + PART_CHARS
