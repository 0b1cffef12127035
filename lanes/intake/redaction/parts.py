"""What is kept of an imported message, and where a long one is cut.

Both are frozen: a part's number is in its shard's id, so a change would import everything again.
"""

import re

PART_CHARS = 4000
_SHORTEST_PART = 2000
_BOUNDARIES = ("\n\n", "\n", " ")
_PRIVATE_TAG = re.compile("<(/?)(?ai:private)>")


def drop_private(text: str) -> str:
    """The text without its `<private>` spans. They nest, and an unclosed one runs to the end."""
    if "<" not in text:
        return text
    kept = []
    start = depth = 0
    for tag in _PRIVATE_TAG.finditer(text):
        if not tag[1]:
            if depth == 0:
                kept.append(text[start : tag.start()])
            depth += 1
        elif depth:
            depth -= 1
            start = tag.end()
    if depth == 0:
        kept.append(text[start:])
    return "".join(kept)


def part_ends(text: str) -> list[int]:
    """Where each part ends. A cut depends only on the 4,000 characters after the last one."""
    ends = []
    start = 0
    while len(text) - start > PART_CHARS:
        start = _cut(text, start)
        ends.append(start)
    return [*ends, len(text)]


def _cut(text: str, start: int) -> int:
    for boundary in _BOUNDARIES:
        at = text.rfind(boundary, start + _SHORTEST_PART, start + PART_CHARS)
        if at >= 0:
            return at + len(boundary)
    return start + PART_CHARS
