"""A query's text, taken apart into what to look for."""

import re
from datetime import tzinfo
from functools import cache

from msgspec import Struct

from lanes.search.dates import named_dates
from lanes.search.english import IRREGULAR_FORMS, STOP_WORDS
from lanes.search.types import Term
from lanes.search.words import UNSPACED, WORD, fold, paired, parts, stems

CHARACTERS = 2000
TERMS = 32
ATOMS = 6
ATOM_WORDS = 24
SHORTEST_PREFIX = 3
PART_WEIGHT = 0.5  # This weighs one part of a camelCase name.
FAINT_WEIGHT = 0.2  # This weighs an incidental word, or one character of an unspaced word.

_QUOTED = re.compile(r'"([^"\n]{3,200})"|`([^`\n]{3,200})`')
_JOINED = re.compile(r"[0-9A-Za-z]+(?:[-_./\\:@]{1,3}[0-9A-Za-z]+)*")
_CODE_LIKE = re.compile(r"[_./\\:@]|\d{3}|[A-Za-z]-?\d|[a-z][A-Z]|^[A-Z]{6}|-\w+-")
_ASKS_WHEN = re.compile(r"\W*(when|how long|(what|which) (year|month|day|date))\b", re.IGNORECASE)
# These words say what kind of answer is wanted, and the answer itself does not have them.
_FRAME = re.compile(
    r"^\W*(?:(?:find|show)(?: me)? )?(?:the|that|which) "
    r"(?:conversation|session|chat|thread|discussion|one) (?:where|in which|about|when)\b"
    r"|^\W*(?:do you remember|remind me|tell me)\b|\b(?:which|what) command\b"
    r"|(?<=what )happened\b|\bwork(?:ed|ing) on\b",
    re.IGNORECASE,
)
# The same error comes back with another line number, folder, address or time.
INCIDENTAL = re.compile(
    r"""
    # a place in a source file, such as src/app.ts(12,3), but not a host and its port
    (?<![\w./\\@~-]) [\w./\\@~-]+ \.(?!(?:com|net|org|io|dev|app|lan|local):) [A-Za-z]{1,5}
        (?: :\d+(?::\d+)?\b | \(\d+,\d+\) ) (?= : | \s+\S )
    # all but the last two names of an absolute path
    | (?<![\w./\\@~-]) (?:[A-Za-z]:|~)? (?:[/\\][\w.@-]+){2,} (?= [/\\][\w.@-]+[/\\]\w )
    # a line and column
    | (?<=[A-Za-z]) :\d+:\d+\b | \bline[ ]\d+
    # a port that the system chose, an address in memory, and a time of day
    | (?:(?<=localhost)|(?<=127\.0\.0\.1)) :[3-6]\d{4}\b | \b0x[0-9a-f]{9,}
    | \b\d\d:\d\d:\d\d[.\d]*
    """,
    re.VERBOSE,
)
_WANTS = {
    "session": re.compile(
        r"^\W*(?:(?:find )?(?:the|that) \w+ where|where did|which (?:session|conversation))\b",
        re.IGNORECASE,
    ),
    "reason": re.compile(r"\bwhy\b|\breason|\bwhat (?:is|was) \S+ for\b", re.IGNORECASE),
    "command": re.compile(
        r"\bcommand\b|one-liner|^\W*how (?:did|do|can|to)\b|\b(?:i|we) r[au]n\b", re.IGNORECASE
    ),
    "value": re.compile(r"\bversion\b|^\W*(?:how (?:long|many|much|big)|when)\b", re.IGNORECASE),
}
TROUBLE = re.compile(
    r"error|fail|fatal|panic|exception|traceback|cannot|can't|could not|denied|refused|not found"
    r"|undefined|unexpected|invalid|unknown|timed out|\.\w+:\d",
    re.IGNORECASE,
)
_IN_WORDS = re.compile(r"\W*(?:why|how|what|which|where|when|who|did|find|the)\b", re.IGNORECASE)
# FTS5 stems only English. Russian and its neighbours inflect mostly by these endings.
_CYRILLIC_ENDING = re.compile(
    "(?<=[а-я]{3})(?:[ая]ми|[ое]го|[ое]му|[аеиоыя][вмх]|[аеиоуыьюяі]{1,2})$"
)

Atom = tuple[str, ...]  # An atom is folded words that must come one after another.


class Question(Struct, frozen=True):
    topic: str  # The topic is the text without its dates and other incidental words.
    terms: list[Term]
    atoms: list[Atom]
    wording: Atom  # The wording is every word, in order.
    spans: list[tuple[int, int]]
    is_about_dates: bool  # It names dates, and has no other word of its own.
    asks_when: bool
    wants: str  # This is error, reason, command, value or session, or empty if nothing says.
    literal: bool  # A literal question is nothing but identifiers, which have no paraphrase.


def parse(text: str, now: int, *, prefix: bool, zone: tzinfo | None = None) -> Question:
    text = text[:CHARACTERS]
    spans, topic = named_dates(text, now, zone)
    if WORD.search(essence := INCIDENTAL.sub(" ", _FRAME.sub(" ", topic))):
        topic = essence
    found = {term.stems: term for term in terms(topic, prefix=prefix and not spans)}
    if topic != text:
        found = {stems: term for stems, term in found.items() if term.word not in STOP_WORDS}
        for term in terms(text, prefix=prefix):
            found.setdefault(term.stems, Term(term.word, term.stems, FAINT_WEIGHT, term.prefix))
    folded = fold(text)
    # A camelCase name is also found where it is written with underscores or spaces.
    split = [tuple(p.lower() for p in parts(w)) for w in _words(folded) if len(parts(w)) > 1]
    plain = _JOINED.sub(lambda word: "" if _CODE_LIKE.search(word[0]) else word[0], folded)
    return Question(
        topic=topic,
        terms=list(found.values()),
        atoms=[*dict.fromkeys(atoms(topic) + split)][:ATOMS],
        wording=tuple(_words(folded)[:ATOM_WORDS]),
        spans=spans,
        is_about_dates=bool(spans) and all(term.weight <= PART_WEIGHT for term in found.values()),
        asks_when=bool(_ASKS_WHEN.match(text)),
        wants=_wanted(text),
        literal=not WORD.search(plain) and not spans,
    )


def _wanted(text: str) -> str:
    if TROUBLE.search(text) and not _IN_WORDS.match(text):
        return "error"
    return next((kind for kind, cue in _WANTS.items() if cue.search(text)), "")


def without(text: str, words: set[str]) -> str:
    return re.sub(r"\w+", lambda word: "" if word[0].lower() in words else word[0], text)


def atoms(text: str) -> list[Atom]:
    """Return the text's identifiers, paths, codes and quoted strings."""
    folded = fold(text)
    found = [joined for joined in _JOINED.findall(folded) if _CODE_LIKE.search(joined)]
    found += [a or b for a, b in _QUOTED.findall(folded)]
    runs = dict.fromkeys(tuple(_words(atom.lower())[-ATOM_WORDS:]) for atom in found)
    return [run for run in runs if sum(map(len, run)) > 2]


def _words(folded: str) -> list[str]:
    return WORD.findall(paired(folded))


def terms(text: str, *, prefix: bool = False) -> list[Term]:
    """Return the words worth looking for. Stop words count only when there is nothing else."""
    folded = fold(text[:CHARACTERS])
    words = _words(folded)
    typing = words[-1].lower() if prefix and words and WORD.match(folded[-1]) else ""
    typing = "" if typing in STOP_WORDS else typing
    weights = {word.lower(): 1.0 for word in words}
    for part in (part for word in words for part in parts(word)):
        weights.setdefault(part.lower(), PART_WEIGHT)
    for character in "".join(UNSPACED.findall(folded)):
        weights.setdefault(character, FAINT_WEIGHT)
    telling = [word for word in weights if word not in STOP_WORDS]
    chosen = telling or list(weights)
    if len(chosen) > TERMS:  # Long words tend to be the rare ones.
        chosen = sorted(chosen, key=lambda word: -len(word.encode()) * weights[word])[:TERMS]
    found: dict[tuple[str, ...], Term] = {}
    for word, stem in zip(chosen, stems(chosen), strict=True):
        unfinished = word == typing and len(word.encode()) >= SHORTEST_PREFIX
        start = word if unfinished else _cyrillic_root(word)
        forms = _irregular_stems().get(stem, (stem,))
        if start or forms not in found:
            found[forms] = Term(word, forms, weights[word], start)
    return list(found.values())


@cache
def _irregular_stems() -> dict[str, tuple[str, ...]]:
    stemmed = iter(stems([word for forms in IRREGULAR_FORMS for word in forms]))
    groups = [tuple(dict.fromkeys(next(stemmed) for _ in forms)) for forms in IRREGULAR_FORMS]
    return {stem: group for group in groups for stem in group}


def _cyrillic_root(word: str) -> str:
    return _CYRILLIC_ENDING.sub("", word) if len(word) > 3 and "а" <= word[0] <= "я" else ""
