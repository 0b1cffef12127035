"""Further rules for a command's output, which remove what merely might be a secret.

In prose, a digest or an id is worth keeping and a credential is rare. In output it is the other way
round. These rules read whole lines, one at a time, after the ordinary rules have read everything.
"""

import re

from ahocorasick_rs import BytesAhoCorasick

from lanes.intake.redaction.randomness import wordiness
from lanes.intake.redaction.redactor import fold
from lanes.intake.redaction.spans import MARKER_START, Span, replace, settle, without_markers

_RULE = "output"
_STRONG = "passw(?:or)?d|passphrase|passcode|secret|pwd|psk|credentials?|api[ _-]?key"
_WEAK = (
    "pass|pw|token|key|auth|authorization|bearer|cookie|session|sid|signature|salt|seed|pin|otp"
    "|dsn|login|licen[cs]e|(?:recovery|backup|access|verification|device|one-time) codes?|mnemonic"
)
_TELLING = re.compile(rf"(?:({_STRONG})|{_WEAK})s?(?:[_ -]?(?:id|value|base|hash))?(?![a-z])")
# Every telling name holds one of these. Most lines hold none, which is far quicker to find out.
_STEMS = BytesAhoCorasick(
    b"pass secret pw psk credential key token auth bearer cookie session sid signature salt seed "
    b"pin otp dsn login licen code mnemonic".split()
)
_ASSIGNED = re.compile(r"""["'\]]?[ \t]*(=>|[=:|│])[ \t]*("[^"]+"|'[^']+'|[^\s,;&|]+)""")
_VARIABLE = re.compile(r"\s*(?:\++ |export |declare -x |- )?[A-Z][A-Z0-9_]{2,}=(\S.{5,})")
_IN_ADDRESS = re.compile(r"://([^\s/@]{1,200})@|[?&][\w.-]{1,40}=([^\s&\"']{10,})")
_RUN = re.compile(r"[A-Za-z0-9+/_=-]{16,}")
_PIECE = re.compile(r"[A-Za-z0-9]{8,}")
_HEX = re.compile(r"[0-9a-fA-F]{20}|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}")
_WORD = re.compile(r"""[^\s"'`,;()<>\[\]{}\0]{6,}""")
_NOT_A_PASSWORD = re.compile(
    r"[\d.:TZ+-]+\w{0,2}|v?\d+\.\d+\S*|\S*\.[a-z]{1,4}(?::\d+)*:?|[.~]?/\S*|\S+://\S*|Test\S+"
    r"|[A-Z]{1,3}\d{3,5}:?|[0-9a-f]{7,9}"
)
_ROOT = re.compile(r"(?:^|=)/(?:var|tmp|private|home|Users)/")
_REFERENCE = re.compile(r"\s+(?:refs/|HEAD\b)")
_DIGIT = re.compile(r"\d")
_SYMBOL_INSIDE = re.compile(r"\w[!#$%^&*]+\w")
_PASSPHRASE = re.compile(r"[a-z]{3,10}(?:-[a-z]{3,10}){3,}")
# People make a password of a word and then a number, often with a symbol. Names in code and logs
# look the same, so it must stand alone, outside any path, call or longer name.
_HOMEMADE = re.compile(
    r"(?<![\w./\\#$%+-])([A-Za-z][A-Za-z0-9@$]{2,18}[A-Za-z])([!#$%&*_-]?)(\d{2,6})([!#$%&*?]{0,2})"
    r"(?![\w/(=-]|[.:]\w)",
    re.ASCII,
)
_MAY_BE_HOMEMADE = re.compile(r"\d(?<=[a-z!#$%&*_-]\d)\d")
_NUMBERED = re.compile(
    r"(?i)test|error|issue|line|port|worker|thread|node|host|build|job|task|step|run|pull|fix|python"
    r"|float|int|complex|base|sha|arm|amd|arch|linux|darwin|win|utf|iso|rfc|cp\d|java|jdk|gcc|clang"
    r"|postgres|ubuntu|debian|feature|release|version|shard|page|item|session|checkpoint|commit|branch"
)


def redact_line(line: str, previous: str) -> tuple[str, int]:
    """Return the line with markers, and their number. A label may end the `previous` line."""
    text = without_markers(line) if MARKER_START in line else line
    found = _random(text)
    if previous.endswith(":") or _STEMS.find_matches_as_indexes(fold(text)):
        found += _labelled(text, previous)
    if "=" in text and (variable := _VARIABLE.match(text)):
        found.append(variable.span(1))
    if _MAY_BE_HOMEMADE.search(text):
        found += [word.span() for word in _HOMEMADE.finditer(text) if _is_homemade(word)]
    if "://" in text:
        found += [match.span(match.lastindex or 0) for match in _IN_ADDRESS.finditer(text)]
    if not found:
        return line, 0
    spans = settle(line, [Span(start, end, _RULE) for start, end in found])
    return replace(line, spans, 0, len(line)), len(spans)


def _labelled(text: str, previous: str) -> list[tuple[int, int]]:
    """Find the values that are assigned to a telling name, and password-like words after one."""
    found = []
    after = 0 if previous.endswith(":") and _TELLING.search(previous[-80:].lower()) else None
    for name in _TELLING.finditer(text.encode("ascii", "replace").decode().lower()):
        if text[name.start() : name.end()] == "PASS" and text[name.start() - 1 :][:1] != "_":
            continue  # a test runner's verdict
        after = name.end() if after is None else after
        if (given := _ASSIGNED.match(text, name.end())) and len(given[2]) > 3:
            ends_line = given.end() >= len(text)
            if given[1] != ":" or ends_line or given[2][0] in "\"'":
                found.append(given.span(2))
            elif name[1] and len(text) - given.end() < 60 and not text[: name.start()].count(":"):
                found.append((given.start(2), len(text)))  # a passphrase has spaces in it
    if after is not None:
        found += [word.span() for word in _WORD.finditer(text, after) if _could_be_one(word[0])]
    return found


def _is_homemade(match: re.Match[str]) -> bool:
    word, joint, number, ending = match.groups()
    if len(match[0]) < 8 or not word.strip("0123456789abcdef"):
        return False
    if ending or joint not in ("", "-", "_", "#"):
        return True
    is_counted = bool(joint) and len(number) < 4  # as in `replica-12`
    return not (is_counted or word.isupper() or _NUMBERED.search(word))


def _could_be_one(word: str) -> bool:
    if _PASSPHRASE.fullmatch(word):
        return True
    has_sign = _DIGIT.search(word) or _SYMBOL_INSIDE.search(word) or wordiness(word) < 0.35
    return bool(has_sign) and word.isascii() and not _NOT_A_PASSWORD.fullmatch(word)


def _random(text: str) -> list[tuple[int, int]]:
    found = []
    for run in _RUN.finditer(text):
        if _HEX.search(run[0]) and not run[0].isdecimal():
            is_path = run[0].count("/") > 1 and not _is_random(_HEX.sub("", run[0]))
        elif _is_random(run[0]):
            is_path = run[0].count("/") > 1 and wordiness(run[0]) > 0.6
        else:
            continue
        if len(run[0]) == 40 and (
            text.endswith("commit ", 0, run.start()) or _REFERENCE.match(text, run.end())
        ):
            continue  # git's name for a commit
        if not is_path and not _ROOT.search(run[0]):
            found.append(run.span())
            continue
        for name in re.finditer("[^/]{12,}", run[0]):  # the rest of a path is worth keeping
            if _HEX.search(name[0]) or _is_random(name[0]):
                found.append((run.start() + name.start(), run.start() + name.end()))
    return found


def _is_random(run: str) -> bool:
    long = _PIECE.findall(run)
    if sum(map(len, long)) < 14:  # Most runs are paths of short words, which need no scoring.
        return False
    pieces = "".join(piece for piece in long if not piece.isdecimal() and wordiness(piece) < 0.55)
    return len(pieces) >= 14 and len(set(pieces)) > 7
