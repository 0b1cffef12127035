"""Sharing a budget of bytes among hits: how many are shown, and how much of each."""

import re
from collections.abc import Callable, Sequence

from msgspec import json

from lanes.index.views import Hit
from lanes.intake.facts import OUTCOME
from lanes.search.excerpt import Ranges, passage
from lanes.search.types import Term

USUAL = 330  # A passage gets this many bytes, unless there are too few hits to fill the budget.
STRETCH = 1.5  # A text is given whole if it is at most this many times as long as its share.
LEAST = 110  # A passage with less room would say too little.
LEAST_OVERHEAD = 32
FAVOUR = 1.8  # The first hit gets this many times the room of the others.
SLACK = 12  # Ellipses and quotation marks take more bytes than characters.
COMMAND_SHARE = 0.4  # An outcome's command takes at most this share, if the output needs the rest.
SAID_ALREADY = 0.6  # A passage is left out if this share of its runs of words has been shown.
FEWEST_RUNS = 16  # Short passages that are nearly alike may differ in just what matters.

_NOISE = re.compile(r"\n(?:Read: .*|Co-Authored-By: .*|[-=|: ]{3,}$)", re.MULTILINE | re.IGNORECASE)
_BOLD = re.compile(r"\*\*(?<![\w/*]..)([\w`][^*\n]{0,200})\*\*")
_STATUS_LINE = re.compile(r"\n(?:Exit status \d+|Failed(?: with exit status -?\d+)?|Ended)(?:\n|$)")
# All but the last three names of a long path in a home folder, which is seldom the same today.
_DEEP_FOLDER = re.compile(r"/(?:Users|home)(?:/[\w.@-]+){2,12}(?=(?:/[\w.@-]+){3})")


class Budget:
    """Cuts each hit's excerpt, in order of rank, until the room is spent.

    `overhead` gives the bytes that showing one more hit takes besides its excerpt.
    """

    def __init__(self, room: int, overhead: Callable[[Hit, Sequence[Hit]], int], terms: list[Term]):
        self._room, self._overhead, self._terms = room, overhead, terms
        self.shown: list[Hit] = []
        self.crowded_out: set[str] = set()  # These are the ids of the hits that had no room.
        self._runs: set[tuple[str, ...]] = set()

    @property
    def is_spent(self) -> bool:
        return bool(self.shown) and self._room < LEAST + LEAST_OVERHEAD

    def share(self, left: int) -> int:
        """Return the room for the next hit, when `left` hits remain, itself included."""
        favour = 1 if self.shown else FAVOUR
        return int(max(USUAL, self._room / (left + favour - 1) - LEAST_OVERHEAD) * favour)

    def add(self, hit: Hit, most: int) -> bool:
        """Give the hit an excerpt. Return False if it has no room, or would only repeat another."""
        overhead = self._overhead(hit, self.shown)
        if len(hit.body) <= most * STRETCH:
            most = int(most * STRETCH)
        room = min(most, self._room - overhead)
        if self.shown and room < min(LEAST, len(hit.body), most):
            self.crowded_out.add(hit.id)
            return False
        room = max(room, LEAST // 2)
        width = room - SLACK
        while (size := _size((best := cut(hit, self._terms, width))[0])) > room:
            width = min(width * room // size, len(best[0]) - 1)
        words = re.findall(r"\w+", best[0])
        runs = set(zip(words, words[1:], words[2:], strict=False))
        is_long = hit.thread and len(runs) >= FEWEST_RUNS
        if is_long and len(runs & self._runs) >= SAID_ALREADY * len(runs):
            return False
        hit.excerpt, hit.matches = best
        self._runs |= runs
        self._room -= overhead + size
        self.shown.append(hit)
        return True


def _size(text: str) -> int:
    """Count the bytes inside a JSON string. A line break will be shown as one space."""
    return len(json.encode(text)) - 2 - text.count("\n")


def cut(hit: Hit, terms: list[Term], width: int) -> tuple[str, Ranges]:
    """Cut the best passage. That of an outcome opens with its command."""
    text = "\n".join(filter(None, (" ".join(line.split()) for line in hit.body.splitlines())))
    if len(text) > width // 2 and hit.role in ("assistant", "tool"):
        text = _DEEP_FOLDER.sub("…", _NOISE.sub("", text))
        text = _BOLD.sub(r"\1", text) if hit.role == "assistant" else text
    if hit.kind != OUTCOME or not (status := _STATUS_LINE.search(text)):
        return passage(text, terms, width)
    command, output = text[: status.start()], text[status.end() :]
    if not output:
        return passage(command, terms, width)
    head, marks = passage(command, terms, max(int(width * COMMAND_SHARE), width - len(output) - 3))
    head += " → "
    tail, later = passage(output, terms, max(width - len(head), 3))
    return head + tail, marks + [(start + len(head), end + len(head)) for start, end in later]
