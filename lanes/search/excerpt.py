"""The part of a body that best shows why it was found."""

import re
from functools import lru_cache

from lanes.search.question import Term, terms
from lanes.search.words import UNSPACED, fold, fold_character, parts, stems

MOST_MATCHES = 512
ELLIPSIS = "…"
_REST_OF_WORD = re.compile("[0-9A-Za-z\x80-\u0dff]{0,64}")

Match = tuple[int, int, str]  # A match is its start, its end and the query's word.


def excerpt(
    body: str, query_text: str, width: int, prefix: bool = False
) -> tuple[str, list[tuple[int, int]]]:
    """Return up to `width` characters, with an ellipsis at each cut, and the ranges that match."""
    matches = _matches(body, _terms(query_text, prefix))
    start, end = _window(body, matches, width)
    text = body[start:end]
    if len(body) > width > 2:
        text = (ELLIPSIS if start else text[0]) + text[1:]
        text = text[:-1] + (ELLIPSIS if end < len(body) else text[-1])
    low, high = start + (start > 0), end - (end < len(body))
    ranges: list[tuple[int, int]] = []
    for first, last, _ in matches:
        first, last = max(first, low) - start, min(last, high) - start
        if first < last:
            if ranges and first <= ranges[-1][1]:
                first, reached = ranges.pop()
                last = max(last, reached)
            ranges.append((first, last))
    return text, ranges


def _window(body: str, matches: list[Match], width: int) -> tuple[int, int]:
    """Find the stretch with the most different terms, starting between words where it can."""
    if len(body) <= width:
        return 0, len(body)
    most, first, last, reach = 0, 0, 0, 0
    for at, (begin, _, _) in enumerate(matches):
        reach = max(reach, at + 1)
        while reach < len(matches) and matches[reach][1] <= begin + width - 2:
            reach += 1
        different = len({word for _, _, word in matches[at:reach]})
        if different > most:
            most, first, last = different, begin, matches[reach - 1][1]
    lead_in = max((width - (last - first)) // 3, 1)
    start = 0 if last < width * 2 // 3 else max(min(first - lead_in, len(body) - width), 0)
    if start and (space := body.find(" ", start, first)) >= 0:
        start = space
    end = min(start + width, len(body))
    if end < len(body) and (space := body.rfind(" ", max(last, end - width // 5), end)) >= 0:
        end = space + 1
    return start, end


@lru_cache(maxsize=4)
def _terms(query_text: str, prefix: bool) -> list[Term]:
    return [term for term in terms(query_text, prefix=prefix) if term.weight >= 0.5]


def _matches(body: str, wanted: list[Term]) -> list[Match]:
    folded, places = _fold_with_places(body)
    lowered = folded.lower()
    found = []
    for term, stem in [(each, form) for each in wanted for form in each.stems]:
        root = term.prefix or stem
        if len(root) > 2 and root[-1] in "eil" and not term.prefix:
            # Stemming may have changed the last letter: the stem of retry is retri.
            root = root[:-1]
        at = lowered.find(root)
        for _ in range(MOST_MATCHES // len(wanted)):
            if at < 0:
                break
            if end := _match_end(folded, at, term):
                found.append((places[at], places[end - 1] + 1, term.word))
            at = lowered.find(root, at + 1)
    return sorted(found)


def _match_end(folded: str, at: int, term: Term) -> int:
    """Return where the term ends if it starts here, as a word or a part of one, and otherwise 0."""
    if UNSPACED.match(term.word):
        return at + len(term.word)
    rest = _REST_OF_WORD.match(folded, at)
    word = rest[0] if rest else ""
    before = folded[at - 1 : at]
    joined = before.isalnum() and not UNSPACED.match(before)
    if joined and parts(before + word)[0] != before:
        return 0
    if word.lower() == term.word:
        return at + len(word)
    for candidate in (word, parts(word)[0]):
        if term.prefix or stems([candidate.lower()])[0] in term.stems:
            return at + len(candidate)
    return 0


def _fold_with_places(body: str) -> tuple[str, range | list[int]]:
    """Return the folded body, and for each of its characters the place in the original."""
    if body.isascii():
        return body, range(len(body))
    one_for_one = all(len(fold_character(c)) == 1 for c in set(body))
    if one_for_one and len(folded := fold(body)) == len(body):
        return folded, range(len(body))
    pieces = [*map(fold_character, body)]
    return "".join(pieces), [place for place, piece in enumerate(pieces) for _ in piece]
