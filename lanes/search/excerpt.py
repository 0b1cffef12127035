"""The passage of a body that best shows why it was found."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from lanes.search.question import terms
from lanes.search.types import Term
from lanes.search.words import (
    PLUS,
    SYMBOLS,
    UNSPACED,
    fold,
    fold_character,
    mark_symbols,
    parts,
    stems,
)

MOST_MATCHES = 512
ELLIPSIS = "…"
# A reason usually follows the words that a question uses, so a match counts for less the later in
# a passage it comes. At the very end it has lost this share.
LATENESS = 0.3
REPEAT = 0.1  # A word counts for this much the second time.
_REST_OF_WORD = re.compile("[0-9A-Za-z\x80-\u0dff]{0,64}")
_NON_ASCII = re.compile("[^\0-\x7f]")
_BREAK = re.compile(r"\n\s*|[.!?]\s+|[。！？]")

Ranges = list[tuple[int, int]]


class Match(NamedTuple):
    start: int
    end: int
    term: int  # This is the term's place among those sought.


def excerpt(body: str, query_text: str, width: int, prefix: bool = False) -> tuple[str, Ranges]:
    """Return up to `width` characters, with an ellipsis at each cut, and the ranges that match."""
    return passage(body, _terms(query_text, prefix), width)


@lru_cache(maxsize=4)
def _terms(query_text: str, prefix: bool) -> list[Term]:
    return [term for term in terms(query_text, prefix=prefix) if term.weight >= 0.5]


def passage(body: str, sought: Sequence[Term], width: int) -> tuple[str, Ranges]:
    """Do what `excerpt` does, for terms whose weights say how much each matters."""
    found = matches(body, sought)
    start, end = _window(body, found, [term.weight for term in sought], width)
    text = body[start:end]
    if len(body) > width > 2:
        text = (ELLIPSIS if start else text[0]) + text[1:]
        text = text[:-1] + (ELLIPSIS if end < len(body) else text[-1])
    low, high = start + (start > 0), end - (end < len(body))
    ranges: Ranges = []
    for first, last, _ in found:
        first, last = max(first, low) - start, min(last, high) - start
        if first < last:
            if ranges and first <= ranges[-1][1]:
                first, reached = ranges.pop()
                last = max(last, reached)
            ranges.append((first, last))
    return text, ranges


def _window(body: str, found: list[Match], weights: list[float], width: int) -> tuple[int, int]:
    """Find the stretch that has most of the query, from the start of a sentence where it can."""
    if len(body) <= width:
        return 0, len(body)
    most, start, reached = 0.0, 0, 0
    for first, begin in _openings(body, found, width):
        worth, times = 0.0, [0] * len(weights)
        for at, end, term in found[first : first + 64]:
            if end > begin + width - 2:
                break
            worth += weights[term] * REPEAT ** times[term] * (1 - LATENESS * (at - begin) / width)
            times[term] += 1
            if worth > most:
                most, start, reached = worth, begin, end
    # A passage near the body's end would be short, so it takes in earlier sentences.
    if start > (latest := len(body) - width + 1):
        earlier = _BREAK.search(body, latest - 1, start)
        start = earlier.end() if earlier else start
    start = max(start - 1, 0)  # The ellipsis replaces the character before.
    end = min(start + width, len(body))
    if end < len(body) and (space := body.rfind(" ", max(reached, end - width // 5), end)) >= 0:
        end = space + 1
    return start, end


def _openings(body: str, found: list[Match], width: int) -> Iterator[tuple[int, int]]:
    """Yield each place where a passage could start, with the number of its first match."""
    last = -1
    for number, match in enumerate(found):
        earliest = max(match.start - width // 2, 0)
        begin = max(
            (stop.end() for stop in _BREAK.finditer(body, earliest, match.start)), default=0
        )
        if earliest and not begin:  # The sentence is too long to be shown from its start.
            lead_in = match.start - width // 4
            begin = body.find(" ", lead_in, match.start) + 1 or lead_in
        if begin > last:
            yield number, (last := begin)


def matches(body: str, sought: Sequence[Term]) -> list[Match]:
    """Return where each term occurs in the body, in order."""
    folded, places = _fold_with_places(body)
    lowered = folded.lower()
    found = []
    for number, term in enumerate(sought):
        for root in _roots(term.stems, term.prefix):
            at, left = lowered.find(root), MOST_MATCHES // len(sought)
            while at >= 0 and left:
                if end := _match_end(folded, at, term):
                    found.append(Match(places[at], places[end - 1] + 1, number))
                    left -= 1
                at = lowered.find(root, at + 1)
    return sorted(found)


@lru_cache(maxsize=256)
def _roots(forms: tuple[str, ...], prefix: str) -> list[str]:
    """Stemming may have changed the last letter: the stem of retry is retri."""
    if prefix:
        return [prefix]
    return [stem[:-1] if len(stem) > 2 and stem[-1] in "eil" else stem for stem in forms]


def _match_end(folded: str, at: int, term: Term) -> int:
    """Return where the term ends if it starts here, as a word or a part of one, and otherwise 0."""
    before = folded[at - 1 : at]
    if not term.word.isascii():
        if UNSPACED.match(term.word):
            return at + len(term.word)
        if term.word[-1] in SYMBOLS:
            return 0 if before.isalnum() else at + len(term.word) + (term.word[-1] == PLUS)
    if before.islower() and folded[at].islower():
        return 0
    rest = _REST_OF_WORD.match(folded, at)
    word = rest[0] if rest else ""
    if before.isalnum() and not UNSPACED.match(before) and parts(before + word)[0] != before:
        return 0
    if folded[at + len(word) : at + len(word) + 1] in SYMBOLS:
        return 0
    length = _matching_length(word, term.word, term.stems, term.prefix)
    return length and at + length


@lru_cache(maxsize=2048)
def _matching_length(word: str, sought: str, forms: tuple[str, ...], prefix: str) -> int:
    if word.lower() == sought:
        return len(word)
    for candidate in (word, parts(word)[0]):
        if prefix or stems([candidate.lower()])[0] in forms:
            return len(candidate)
    return 0


def _fold_with_places(body: str) -> tuple[str, range | list[int]]:
    """Return the folded body, and for each of its characters the place in the original."""
    unusual = set(_NON_ASCII.findall(body)) if not body.isascii() else ()
    one_for_one = all(len(fold_character(c)) == 1 for c in unusual)
    if one_for_one and len(folded := fold(body)) == len(body):
        return folded, range(len(body))
    pieces = [*map(fold_character, body)]
    places = [place for place, piece in enumerate(pieces) for _ in piece]
    return mark_symbols("".join(pieces)), places
