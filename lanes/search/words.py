"""What counts as a word: the same rules for documents, queries and excerpts.

FTS5 splits at punctuation, lowers and stems. This adds what it lacks: accents folded in every
script, the parts of camelCase names, and pairs of characters for scripts written without spaces.
"""

import re
import string
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from lanes.search.schema import TOKENIZER, select
from lanes.system.database import connect

LONGEST_NAME = 96
KNOWN_STEMS = 4096

# These scripts are indexed by pairs of characters: Thai, Lao, Myanmar, Khmer, kana and Han, which
# have no spaces, and Hangul, whose particles join the word before them.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
    "\U00020000-\U000323af]+"
)
# In folded text, whatever lies outside ASCII is part of a word.
WORD = re.compile("[0-9A-Za-z\x80-\U0010ffff]+")
_HUMP = re.compile("(?<=[a-z0-9])(?=[A-Z][A-Za-z])|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
# This matches short runs, because normalising a run of combining marks takes quadratic time.
_NON_ASCII = re.compile("[\x80-\U0010ffff]{1,256}")
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
_STROKED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# These two letters stand for the signs in C++ and C#, at which FTS5 would split the word.
PLUS, SHARP = SYMBOLS = ("\u1429", "\u2d4c")
_SYMBOL = re.compile(r"(?:\+(?<=[CcGg]\+)(?<!\w..)\+|#(?<=[CcFfJjQq]#)(?<!\w..))(?![A-Za-z+#])")
_LABEL = re.compile(r"\W{0,3}+(\w{2,30}+)(?: \w{1,30}+){0,2}+\*{0,2}[:：]")


def _shape(byte: int) -> str:
    if chr(byte) in string.ascii_uppercase:
        return "A"
    return "a" if chr(byte) in string.ascii_lowercase + string.digits else " "


_SHAPES = "".join(map(_shape, range(256))).encode()
_FROM_HUMP = re.compile(rb"A(?:(?<=aA)|(?<=AA)(?=aa))[aA]*")


@lru_cache(maxsize=8192)
def fold_character(character: str) -> str:
    """Return the character without accent or width, or a space if it is no part of a word.

    ASCII letters keep their case.
    """
    plain = unicodedata.normalize("NFKD", character)
    if character.isascii():
        return character
    if unicodedata.category(character) == "Cf":  # It is invisible, as a zero-width joiner is.
        return ""
    if unicodedata.category(character)[0] == "S" or character == "…":
        return " "
    if not plain.isascii():
        plain = unicodedata.normalize("NFC", _ACCENT.sub("", plain.casefold())).translate(_STROKED)
    return "".join(c if c.isascii() or unicodedata.category(c)[0] in "LNM" else " " for c in plain)


def _fold_run(run: re.Match[str]) -> str:
    return unicodedata.normalize("NFC", "".join(map(fold_character, run[0])))


def fold(text: str) -> str:
    return mark_symbols(text if text.isascii() else _NON_ASCII.sub(_fold_run, text))


def mark_symbols(text: str) -> str:
    """Make C++ and C# words of their own. The text keeps its length."""
    if "++" not in text and "#" not in text:
        return text
    return _SYMBOL.sub(lambda sign: SHARP if sign[0] == "#" else f"{PLUS} ", text)


def parts(word: str) -> tuple[str, ...]:
    """`maxRetryBudget` is max, Retry and Budget. Anything longer than a name is left whole."""
    return _split_at_humps(word) if len(word) <= LONGEST_NAME else (word,)


@lru_cache(maxsize=4096)
def _split_at_humps(word: str) -> tuple[str, ...]:
    return tuple(_HUMP.split(word))


def pairs(run: str) -> list[str]:
    return [run[i : i + 2] for i in range(len(run) - 1)] or [run]


def paired(folded: str) -> str:
    """Replace each run of an unspaced script with its overlapping pairs of characters."""
    return UNSPACED.sub(lambda run: f" {' '.join(pairs(run[0]))} ", folded)


def _humped_words(text: str) -> list[str]:
    # A pattern that starts with a literal is found ten times as fast, so search the text's shape.
    shape = text.encode("ascii", "replace").translate(_SHAPES)
    return [
        text[shape.rfind(b" ", 0, hump.start()) + 1 : hump.end()]
        for hump in _FROM_HUMP.finditer(shape)
    ]


def searchable(text: str) -> str:
    """Return the text to give FTS5."""
    text = fold(text)
    extra = [part for split in map(parts, _humped_words(text)) if split[1:] for part in split]
    if not text.isascii():
        extra += [c for run in UNSPACED.findall(text) if len(run) > 1 for c in run]
        text = paired(text)
    return " ".join([text, *extra]) if extra else text


def opening_label(body: str) -> str:
    """Return the word that opens a body as a label, as in `Decision: ...` or `KeyError: ...`."""
    label = _LABEL.match(body)
    return fold(label[1]).lower() if label else ""


class _Stemmer(threading.local):
    """FTS5 has no function that stems, so words are put in a scratch table and read back."""

    def __init__(self) -> None:
        self.db = connect(":memory:")
        self.db.execute(
            f"CREATE VIRTUAL TABLE t USING fts5(text, content='', tokenize=\"{TOKENIZER}\")"
        )
        self.db.execute("CREATE VIRTUAL TABLE terms USING fts5vocab(t, instance)")
        self.known: dict[str, str] = {}

    def __call__(self, words: Sequence[str]) -> list[str]:
        """Return the index's term for each folded word."""
        if len(self.known) > KNOWN_STEMS:
            self.known = {}
        if new := [word for word in words if word.isascii() and word not in self.known]:
            found = self._tokenized(" ".join(new), "offset, term", "terms")
            self.known |= {new[offset]: term for offset, term in found}
        return [self.known.get(word, word.lower()) for word in words]

    def terms_in(self, text: str) -> list[str]:
        """Return exactly the terms that FTS5 indexes for a text, and remember none of them."""
        found = self._tokenized(text, "term", "(SELECT DISTINCT term FROM terms)")
        return [term for (term,) in found]

    def _tokenized(self, text: str, columns: str, source: str) -> list[Any]:
        self.db.execute("BEGIN")
        try:
            self.db.execute("INSERT INTO t (rowid, text) VALUES (1, ?)", (text,))
            return select(self.db, columns, source)
        finally:
            self.db.execute("ROLLBACK")


stems = _Stemmer()
