"""What a rule is. Rules run only where one of their trigger words stands."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple

Found = Iterable[tuple[int, int]]


class Rule(NamedTuple):
    """One kind of secret.

    `find(text, at)` is called where a trigger starts, in any case, and gives the ranges to remove.
    It is not called again before the end of the last range it gave, and an empty range only says
    how far it has read. Time stays linear because it reads a bounded distance beyond that.

    A rule without triggers is called where a long run of letters and digits starts.

    In `example`, `<alphabet:length>` stands for random characters and «» enclose the secret.
    """

    name: str
    triggers: tuple[str, ...]
    find: Callable[[str, int], Found]
    example: str


class Lazy:
    """A regular expression, compiled on first use: most texts wake only a few rules."""

    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def re(self) -> re.Pattern[str]:
        return re.compile(self._source, re.ASCII)


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# An escape ends in a letter or digit, yet is not part of the word after it: \n, %3D, ESC[0m.
_ESCAPE = r"\\[nrt]|\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|%(?:25)?[0-9a-fA-F]{2}|\[[0-9;]{0,16}[mK]"
_AT_ESCAPE = Lazy(_ESCAPE)
_AFTER_ESCAPE = Lazy(rf"(?:{_ESCAPE})\Z")


def starts_word(text: str, at: int) -> bool:
    before = text[at - 1 : at]
    if not (before.isalnum() and before.isascii()):
        return True
    return _AFTER_ESCAPE.re.search(text, max(0, at - 18), at) is not None


def word_start(text: str, at: int, characters: str) -> int:
    """Where the run of these characters before `at` starts, looking back a bounded distance."""
    earliest = at - 64 if at > 64 else 0
    start = earliest + len(text[earliest:at].rstrip(characters))
    if start and text[start - 1] in "\\%[;":
        opening = text.rfind("[", earliest, start) if text[start - 1] == ";" else start - 1
        if opening >= 0 and (escape := _AT_ESCAPE.re.match(text, opening, at)):
            return max(start, escape.end())
    return start
