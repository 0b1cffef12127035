"""Where a value ends, in quotes or without."""

from lanes.intake.redaction.judging import JUDGED_CHARS, Place, is_secret
from lanes.intake.redaction.languages import OTHER_LETTERS
from lanes.intake.redaction.names import Hint
from lanes.intake.redaction.rule import Found, Lazy, Rule

QUOTE = r"""(?:\\{0,7}["'`]|&quot;|%22)"""
COLOUR = r"(?:(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))\[[0-9;]{0,16}m)"
_LONGEST_QUOTED = 400  # past this, a quoted value is read like an unquoted one

_SCHEME = (
    r"(?:(?i:bearer|basic|bot|negotiate|ntlm|oauth|ssws|splunk|plain|client-id|[a-z-]{0,16}(?:key|token))"
    r"(?: |%20))?"
)
_OPENING = Lazy(
    rf"{COLOUR}*+(?:\*\*(?=\w|`))?"
    rf"(?:(?:[bBrRuLNE@]|u8|r#|<<)?(?P<quote>\"\"\"|'''|{QUOTE}|[“‘«「『„＂【]))?{_SCHEME}"
)
_CLOSING = {"“": "”", "‘": "’", "«": "»", "「": "」", "『": "』", "„": "“", "【": "】"}
# The quote closed a string rather than opened one: input("Password: ") or "token=" + token + "&".
_BETWEEN_STRINGS = Lazy(r"[\s,;)\]}]|[+.%] |\.[a-z]+\(|\+[\w.()]+\+$|\.\$")
_BARE_CHARS = r"\w!#$(-+\-./:=>?@\[\]^{|}~\u00c0-\u04ff"
_BARE_PUNCTUATION = (
    r"[&;,](?!amp;|quot;|[&\s\"']|$|[\w .-]{1,30}+[=:])|%(?!2[26]|0[AaDd])|<(?!/|br)"
    r"|\\(?![nrte\"'\\\s]|u00|x1[bB]|033|$)"
)
_BARE = Lazy(rf"(?:[{_BARE_CHARS}]++|{_BARE_PUNCTUATION})++")
_BARE_ANY_SCRIPT = Lazy(rf"(?:[{_BARE_CHARS}{OTHER_LETTERS}]++|{_BARE_PUNCTUATION})++")
_ENDS_LINE = Lazy(r"[^\s，。、]++(?:\r?\n|$| +#)")
_BRACKETS = {"<": ">", "[": "]", "{": "}", "(": ")"}
_TRAILING = ".,:)]}>*|?"


def secret_at(text: str, at: int, hint: Hint, quoted: Place | None, bare: Place | None) -> Found:
    """Return the range of the value that starts at `at`, if it is a secret.

    A value in quotes is judged in the place `quoted`, and any other in `bare`.
    A place of None means that a value of that form is never a secret here.
    """
    opening = _OPENING.re.match(text, at, at + 64)
    assert opening is not None  # every part of the pattern is optional
    start, quote = opening.end(), opening["quote"]
    if not quote:
        return () if bare is None else _bare(text, start, hint, bare)
    if quoted is None or _BETWEEN_STRINGS.re.match(text, start, start + 3):
        return ()
    end = _closing(text, start, _CLOSING.get(quote, quote))
    if end < 0:
        return _bare(text, start, min(hint, Hint.RANDOM), Place.PROSE)
    value = text[start:end].removesuffix("\\n").removesuffix("\\r")
    if _BETWEEN_STRINGS.re.match(value):
        return ()
    # Backticks mark code in Markdown more often than they quote a string.
    place = min(quoted, Place.CODE) if quote == "`" else quoted
    return ((start, start + len(value)),) if is_secret(value, hint, place) else ()


def captured(
    name: str, triggers: str, pattern: Lazy, example: str, hint: Hint | None = None
) -> Rule:
    """A rule that removes the pattern's one group: always, or if `hint` makes it a secret."""

    def find(text: str, at: int) -> Found:
        match = pattern.re.match(text, at)
        if match and (hint is None or is_secret(match[1], hint, Place.LITERAL)):
            return (match.span(1),)
        return ()

    return Rule(name, tuple(triggers.split()), find, example)


def _closing(text: str, start: int, quote: str) -> int:
    end = text.find(quote, start, start + _LONGEST_QUOTED)
    while end > start and text[end - 1] == "\\":
        end = text.find(quote, end + 1, start + _LONGEST_QUOTED)
    return -1 if end < 0 or "\n" in text[start:end] else end


def _bare(text: str, start: int, hint: Hint, place: Place) -> Found:
    """Find an unquoted value.

    Chinese or Japanese just after Latin characters is usually the rest of the sentence. It is part
    of the value if the Latin part alone is no secret, or if it runs to the end of a setting's line.
    """
    latin = _run_at(_BARE, text, start, hint, place)
    if hint < Hint.SECRET or text[start : start + JUDGED_CHARS].isascii():
        return latin
    if latin and not (place is Place.LITERAL and _ENDS_LINE.re.match(text, start, start + 200)):
        return latin
    return _run_at(_BARE_ANY_SCRIPT, text, start, hint, place) or latin


def _run_at(run: Lazy, text: str, start: int, hint: Hint, place: Place) -> Found:
    match = run.re.match(text, start, start + JUDGED_CHARS)
    if not match:
        return ()
    value = match[0].rstrip(_TRAILING)
    # The trimmed characters may show that this is a placeholder, such as <name>, {name} or abc...
    closer = _BRACKETS.get(match[0][0])
    if closer and (place < Place.LITERAL or closer in match[0]):
        return ()
    if match[0].endswith(("...", "***")) or not is_secret(value, hint, place):
        return ()
    whole = run.re.match(text, start) or match
    return ((start, start + len(whole[0].rstrip(_TRAILING))),)
