"""Tells random characters from words, without a dictionary."""

import re
from itertools import pairwise
from string import ascii_letters, digits

# The commonest pairs of letters in the words of Python's standard library. They make up nine in
# ten pairs of English or of code, and three in ten pairs of random letters.
_PAIRS = (
    "ab ac ad ag ai ak al am an ap ar as at au av ay ba be bi bl bo bu ca cc ce ch ci ck cl co "
    "cr ct cu da db dd de di do ds du ea ec ed ee ef eg el em en ep eq er es et ev ex ey fa fe "
    "ff fi fo fr fu ge gh gi gn gs gu ha he hi ho ia ib ic id ie if ig il im in io ip ir is it "
    "iv iz ke la ld le li ll lo ls lt lu ly ma mb me mi mo mp ms mu na nc nd ne nf ng ni no ns "
    "nt nu nv ob oc od oi ok ol om on oo op or os ot ou ov ow pa pe pi pl po pp pr pt pu pw qu "
    "ra rc rd re rg ri rm rn ro rr rs rt ru ry sa sc se sh si so sp ss st su sw sy ta tc te th "
    "ti tl to tr ts tt tu ty ua ub uc ue ui ul um un up ur us ut va ve vi wa we wh wi wo wr xc "
    "xt yp ys yt ze "
)
# Each pair counts in the cases that a word can have: "er", "Er" and "ER", but not "eR".
_COMMON = frozenset(
    (form[0], form[1]) for pair in _PAIRS.split() for form in (pair, pair.title(), pair.upper())
)
BASE64_CHARS = ascii_letters + digits + "+/_-"
_WORD = re.compile("[A-Z]?[a-z]{3,}|[A-Z]{4,}")
_SAMPLE = 96


def outline_table(letter: bytes, digit: bytes) -> bytes:
    """Make a `translate` table from letters to one byte, digits to another, all else to " "."""
    every = (bytes([byte]) for byte in range(256))
    return b"".join(letter if b.isalpha() else digit if b.isdigit() else b" " for b in every)


_OUTLINE = outline_table(letter=b"a", digit=b"a")


def wordiness(value: str) -> float:
    """The share of neighbouring characters that could be inside a word: 0.2 at random, or 0.8."""
    sample = value[:_SAMPLE]
    outline = sample.encode(errors="replace").translate(_OUTLINE)
    pairs = outline.count(b"a") - outline.count(b" a") - outline.startswith(b"a")
    return sum(map(_COMMON.__contains__, pairwise(sample))) / pairs if pairs else 1.0


def has_words(value: str) -> bool:
    """Whether a quarter of it is whole words, as in `Ed25519PublicKey`."""
    found = _WORD.findall(value, 0, _SAMPLE)
    covered = sum(len(word) for word in found if len(word) > 4 and wordiness(word) > 0.85)
    return covered * 4 > min(len(value), _SAMPLE)


def is_random(value: str) -> bool:
    return len(set(value)) > 5 and wordiness(value) < 0.5
